"""Segmentation of maritime camera images. Importing this package does not load TensorFlow."""

from data_tools import InputError
from marineseg.evaluation.api import evaluate
from marineseg.training.api import train
from marineseg.version import __version__

__all__ = ["InputError", "__version__", "evaluate", "train"]
