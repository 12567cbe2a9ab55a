"""Segmentation of maritime camera images. Importing this package does not load TensorFlow."""

from data_tools import InputError
from marineseg.errors import Diverged, ExportFailed
from marineseg.evaluation.api import evaluate
from marineseg.evaluation.comparison import compare
from marineseg.inference.api import predict
from marineseg.inference.exporting import export
from marineseg.inference.predictor import load
from marineseg.keras_file import load_network
from marineseg.reproduction.api import reproduce
from marineseg.training.api import train
from marineseg.version import __version__

__all__ = [
    "Diverged",
    "ExportFailed",
    "InputError",
    "__version__",
    "compare",
    "evaluate",
    "export",
    "load",
    "load_network",
    "predict",
    "reproduce",
    "train",
]
