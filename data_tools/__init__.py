"""Labelled maritime frames: readers, splits, augmentation and simulated scenes.

Only `data_tools.sampling.pipeline` imports TensorFlow.
"""

from data_tools.dataset import Dataset, Frame
from data_tools.errors import InputError
from data_tools.reader import open_dataset

__all__ = ["Dataset", "Frame", "InputError", "open_dataset"]
