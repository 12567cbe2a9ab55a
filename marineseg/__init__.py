"""Segmentation of maritime camera images. Importing this package does not load TensorFlow."""

from data_tools import InputError
from marineseg.config.camera import Camera
from marineseg.config.recipes import Recipe
from marineseg.engines.prediction import Prediction
from marineseg.evaluation.api import evaluate
from marineseg.evaluation.comparison import compare
from marineseg.exporting.api import export
from marineseg.inference.api import predict
from marineseg.inference.picking import frames
from marineseg.inference.predictor import Predictor, load
from marineseg.inspection import inspect
from marineseg.models.keras_file import load_network
from marineseg.reproduction.api import reproduce
from marineseg.runs.folder import Run
from marineseg.runtime.errors import Diverged, ExportFailed, Interrupted, WorkerLost
from marineseg.training.api import train
from marineseg.version import __version__

__all__ = [
    "frames",
    "inspect",
    "train",
    "evaluate",
    "compare",
    "reproduce",
    "predict",
    "load",
    "export",
    "load_network",
    "Run",
    "Recipe",
    "Camera",
    "Predictor",
    "Prediction",
    "InputError",
    "Diverged",
    "ExportFailed",
    "Interrupted",
    "WorkerLost",
    "__version__",
]
