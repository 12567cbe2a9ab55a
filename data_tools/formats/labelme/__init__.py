"""labelMe's JSON files."""

from data_tools.formats.labelme.pairing import find_sources
from data_tools.formats.labelme.shapes import read_embedded_image, read_labels
from data_tools.formats.named_classes import decide_classes

__all__ = ["decide_classes", "find_sources", "read_embedded_image", "read_labels"]
