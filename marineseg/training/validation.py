"""Scores the network in training on whole frames, the way that users will run it."""

import math
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from data_tools import Dataset, Frame
from data_tools.classes import IGNORE
from data_tools.images import conform
from marineseg.evaluation.obstacles import obstacle_counts, obstacle_scores
from marineseg.evaluation.pixels import confusion, pixel_scores
from marineseg.evaluation.scores import Counts, add_up
from marineseg.inference.serving import Serving, to_mask
from marineseg.overlap import in_background
from marineseg.pictures import comparison
from marineseg.roles import class_roles
from marineseg.run_folder import RunConfig
from marineseg.training.team import Team

PICTURES = 4
PICTURE_WIDTH = 480
CONFIRMATIONS = (0.0, 0.9, 0.97, 0.99, 0.997)
# With fewer objects of a class, validation could not show that confirmation loses it.
MIN_OBJECTS_PER_CLASS = 20
MAX_CLASS_IOU_COST = 0.005


class Validation:
    """Also chooses the confirmation level, as the one with the best object F1.

    `pictures` holds image, truth, prediction and error for a few frames of the last run.
    """

    def __init__(
        self,
        network: keras.Model,
        config: RunConfig,
        dataset: Dataset,
        frames: Sequence[Frame],
        team: Team,
    ) -> None:
        self.config = config
        self.dataset = dataset
        self.team = team
        self.frames = frames[team.worker :: team.workers]
        self.pictures: list[np.ndarray] = []
        self._roles = class_roles(config.classes)
        found = [class_id for frame in frames for class_id, _ in dataset.boxes(frame)]
        fewest = min(map(found.count, self._roles.objects), default=0)
        choosing = config.recipe.confirm and fewest >= MIN_OBJECTS_PER_CLASS
        self._levels = CONFIRMATIONS if choosing else CONFIRMATIONS[:1]
        serving = Serving(network, config)

        def masks(image: tf.Tensor) -> list[tf.Tensor]:
            logits, size = serving.working_logits(image), tf.shape(image)[1:3]
            return [to_mask(serving.restore(logits, size, level))[0] for level in self._levels]

        self._masks = tf.function(masks, input_signature=[serving.input], autograph=False)

    def run(self) -> dict[str, float]:
        config, dataset = self.config, self.dataset
        # Counts of nothing, as a worker may have no frame.
        nothing = self._counts(np.full((1, 1), IGNORE, np.uint8), np.zeros((1, 1), np.uint8))
        totals, shown = dict.fromkeys(self._levels, nothing), []
        loaded = in_background((dataset.image(frame), dataset.mask(frame)) for frame in self.frames)
        for index, (image, truth) in enumerate(loaded):
            found = self._masks(conform(image, config.channels, config.bits)[None])
            masks = dict(zip(self._levels, map(np.asarray, found), strict=True))
            for level, mask in masks.items():
                totals[level] = add_up([totals[level], self._counts(truth, mask)])
            if index % math.ceil(len(self.frames) / PICTURES) == 0:
                shown.append((image, truth, masks))
        scores = {level: self._scores(total) for level, total in totals.items()}
        level = choose_confirmation(scores)
        chosen = scores[level]
        self.pictures = [
            np.hstack(comparison(image, truth, masks[level], config.colours, PICTURE_WIDTH))
            for image, truth, masks in shown
        ]
        return {
            "val_miou": chosen["miou"] or 0.0,
            "val_accuracy": chosen["accuracy"] or 0.0,
            "val_object_f1": chosen["objects"]["f1"] or 0.0,
            **{f"val_iou/{name}": iou for name, iou in chosen["iou"].items() if iou is not None},
            "confirmation": level,
        }

    def _counts(self, truth: np.ndarray, mask: np.ndarray) -> Counts:
        matrix = confusion(truth, mask, len(self.config.classes))
        return {"confusion": matrix, **obstacle_counts(truth, mask, self._roles)}

    def _scores(self, own: Counts) -> dict[str, Any]:
        """Of all workers' frames together."""
        total = {
            key: self.team.gather(value.ravel()).sum(0).astype(np.int64).reshape(value.shape)
            for key, value in own.items()
        }
        return pixel_scores(total["confusion"], self.config.classes) | obstacle_scores(total)


def choose_confirmation(scores: dict[float, dict[str, Any]]) -> float:
    """The lowest level with the best object F1, among those that cost no class its IoU."""

    def harmless(level: float) -> bool:
        pairs = zip(scores[0]["iou"].values(), scores[level]["iou"].values(), strict=True)
        return all((before or 0) - (after or 0) <= MAX_CLASS_IOU_COST for before, after in pairs)

    return max(filter(harmless, scores), key=lambda level: scores[level]["objects"]["f1"] or 0)
