"""Images with mask files, MassMIND among them."""

from data_tools.formats.masks.files import read_labels
from data_tools.formats.masks.pairing import find_sources
from data_tools.formats.masks.values import decide_classes

__all__ = ["decide_classes", "find_sources", "read_labels"]
