"""Scores the network in training on whole frames, the way that users will run it."""

import math
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np

from data_tools import Dataset, Frame
from data_tools.classes import IGNORE
from data_tools.levels import conform
from marineseg.display.pictures import comparison
from marineseg.engines.serving import Serving
from marineseg.engines.tensorflow_engines import KerasEngine
from marineseg.metrics.objects import find_regions
from marineseg.metrics.obstacles import Obstacles, obstacle_scores
from marineseg.metrics.pixels import confusion, pixel_scores
from marineseg.metrics.scores import Counts, add_up
from marineseg.runs.folder import RunConfig
from marineseg.runtime.prefetching import prefetch
from marineseg.training.replicas import Replicas

PICTURES = 4
PICTURE_WIDTH = 480


class Validation:
    """`pictures` holds image, truth, prediction and error for a few frames of the last run."""

    def __init__(
        self,
        network: keras.Model,
        config: RunConfig,
        dataset: Dataset,
        frames: Sequence[Frame],
        replicas: Replicas,
    ) -> None:
        self.config = config
        self.dataset = dataset
        self.replicas = replicas
        self.frames = frames[replicas.worker :: replicas.workers]
        self.pictures: list[np.ndarray] = []
        self._roles = config.class_roles
        self._engine = KerasEngine(Serving(network, config))

    def run(self) -> dict[str, float]:
        config, dataset, self.pictures = self.config, self.dataset, []
        # Counts of nothing, as a worker may have no frame.
        total = self._counts(np.full((1, 1), IGNORE, np.uint8), np.zeros((1, 1), np.uint8))
        loaded = prefetch((dataset.image(frame), dataset.mask(frame)) for frame in self.frames)
        for index, (image, truth) in enumerate(loaded):
            mask = self._engine.run(conform(image, config.channels, config.bits)[None])[0][0]
            total = add_up([total, self._counts(truth, mask)])
            if index % math.ceil(len(self.frames) / PICTURES) == 0:
                panels = comparison(image, truth, mask, config.colours, PICTURE_WIDTH)
                self.pictures.append(np.hstack(panels))
        scores = self._scores(total)
        object_f1 = scores["objects"]["f1"]
        return {
            "val_miou": scores["miou"] or 0.0,
            "val_accuracy": scores["accuracy"] or 0.0,
            **({} if object_f1 is None else {"val_object_f1": object_f1}),
            **{f"val_iou/{name}": iou for name, iou in scores["iou"].items() if iou is not None},
        }

    def _counts(self, truth: np.ndarray, mask: np.ndarray) -> Counts:
        regions = find_regions(mask, self._roles.ids("object"))
        return {
            "confusion": confusion(truth, mask, len(self.config.classes)),
            **Obstacles(truth, self._roles).counts(mask, regions),
        }

    def _scores(self, own: Counts) -> dict[str, Any]:
        """Of all workers' frames together."""
        total = {
            key: self.replicas.gather(value.ravel()).sum(0).astype(np.int64).reshape(value.shape)
            for key, value in own.items()
        }
        pixels = pixel_scores(total["confusion"], self.config.classes)
        return pixels | obstacle_scores(total, self._roles)
