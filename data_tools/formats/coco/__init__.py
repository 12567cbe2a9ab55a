"""COCO's JSON files: polygons, both kinds of RLE, crowds, and boxes alone."""

from data_tools.formats.coco.annotations import read_labels
from data_tools.formats.coco.pairing import find_sources
from data_tools.formats.named_classes import decide_classes

__all__ = ["decide_classes", "find_sources", "read_labels"]
