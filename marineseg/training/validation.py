"""Scores the network in training on whole frames, the way that users will run it."""

import math
from collections.abc import Sequence

import keras
import numpy as np

from data_tools import Dataset, Frame
from marineseg.card import Card
from marineseg.evaluation.pixels import confusion, pixel_scores
from marineseg.inference.engines import Engine
from marineseg.inference.serving import Serving
from marineseg.pictures import comparison

PICTURES = 4
PICTURE_WIDTH = 480


class Validation:
    """`pictures` holds image, truth, prediction and error for a few frames of the last run."""

    def __init__(
        self, network: keras.Model, card: Card, dataset: Dataset, frames: Sequence[Frame]
    ) -> None:
        self.engine = Engine("keras", card, Serving(network, card).run)
        self.dataset = dataset
        self.frames = frames
        self.pictures: list[np.ndarray] = []

    def run(self) -> dict[str, float]:
        card = self.engine.card
        matrix = np.zeros((len(card.classes),) * 2, np.int64)
        self.pictures = []
        for index, frame in enumerate(self.frames):
            image, truth = self.dataset.image(frame), self.dataset.mask(frame)
            mask, _ = self.engine(image)
            matrix += confusion(truth, mask, len(card.classes))
            if index % math.ceil(len(self.frames) / PICTURES) == 0:
                panels = comparison(image, truth, mask, card.colours, PICTURE_WIDTH)
                self.pictures.append(np.hstack(panels))
        scores = pixel_scores(matrix, card.classes)
        by_class = {f"val_iou/{name}": iou for name, iou in scores["iou"].items() if iou is not None}
        return {"val_miou": scores["miou"] or 0.0, "val_accuracy": scores["accuracy"] or 0.0, **by_class}
