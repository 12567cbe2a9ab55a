"""Scores the network in training on whole frames, the way that users will run it."""

import math
from collections.abc import Callable, Sequence

import keras
import numpy as np

from data_tools import Dataset, Frame
from marineseg.display.pictures import comparison, outlined
from marineseg.engines.serving import Serving
from marineseg.engines.tensorflow_engines import KerasEngine
from marineseg.metrics.listing import list_objects
from marineseg.metrics.pixels import mean
from marineseg.metrics.scorer import Scorer, View
from marineseg.metrics.scores import Counts, add_up, no_counts, quality
from marineseg.runs.folder import RunConfig
from marineseg.runtime.prefetching import prefetch
from marineseg.training.features import reusing_features
from marineseg.training.replicas import Replicas

# Boxes are scored by objects, and specks that no threshold would list must not decide the ranking.
BOX_THRESHOLD = 0.8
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
        self._scorer = Scorer(dataset, frames, config.class_roles)
        self._engine = reusing_features(KerasEngine(Serving(network, config)))

    def run(self, stopped: Callable[[], bool]) -> dict[str, float]:
        """`val_score` ranks the checkpoints: the mean over the sets of their `quality`.

        Once `stopped`, the scores are of only the frames so far.
        """
        totals = {view: self._of_all_workers(own) for view, own in self._count(stopped).items()}
        overall = self._scorer.overall(totals)
        by_set = {view.name: quality(own, view.roles.classes) for view, own in totals.items()}
        logs = {
            "val_score": mean(by_set.values()) or 0.0,
            "val_miou": overall["miou"],
            "val_accuracy": overall["accuracy"],
            "val_object_f1": overall["objects"]["f1"],
            **{f"val_iou/{name}": iou for name, iou in overall["iou"].items()},
            **{f"val_score/{name}": score for name, score in by_set.items() if len(by_set) > 1},
        }
        return {key: value for key, value in logs.items() if value is not None}

    def _count(self, stopped: Callable[[], bool]) -> dict[View, Counts]:
        config, dataset, scorer, self.pictures = self.config, self.dataset, self._scorer, []
        totals = {view: no_counts(len(view.roles.classes)) for view in scorer.views}
        loaded = prefetch(
            (frame, dataset.image(frame), dataset.mask(frame)) for frame in self.frames
        )
        for index, (frame, image, truth) in enumerate(loaded):
            result, view = self._engine.predict(image), scorer.view(frame)
            least = BOX_THRESHOLD if view.has_boxes else 0
            mask, regions = result.mask, list_objects(result.regions, least, config.class_roles)
            counts = scorer.count(frame, truth, mask, regions, boundary=False)
            totals[view] = add_up([totals[view], counts])
            if index % math.ceil(len(self.frames) / PICTURES) == 0:
                labels = outlined(truth, dataset.weak_boxes(frame))
                wrong = scorer.errors(frame, truth, mask)
                panels = comparison(image, labels, mask, wrong, config.colours, PICTURE_WIDTH)
                self.pictures.append(np.hstack(panels))
            if stopped():
                break
        return totals

    def _of_all_workers(self, own: Counts) -> Counts:
        return {
            key: self.replicas.gather(value.ravel()).sum(0).astype(value.dtype).reshape(value.shape)
            for key, value in own.items()
        }
