"""labelMe's JSON files."""

from data_tools.formats.labelme.pairing import find_sources
from data_tools.formats.labelme.shapes import decide_classes, read_embedded_image, read_labels

__all__ = ["decide_classes", "find_sources", "read_embedded_image", "read_labels"]
