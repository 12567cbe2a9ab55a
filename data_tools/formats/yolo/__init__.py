"""YOLO's text files, of polygons or boxes."""

from data_tools.formats.yolo.labels import decide_classes, read_labels
from data_tools.formats.yolo.pairing import find_sources

__all__ = ["decide_classes", "find_sources", "read_labels"]
