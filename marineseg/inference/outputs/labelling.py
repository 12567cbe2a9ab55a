"""Writes predictions as labelMe files for a person to correct, and picks the frames worth it."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.spatial.distance import pdist, squareform

from data_tools.classes import BACKGROUND
from data_tools.formats.class_file import CLASS_FILES
from data_tools.formats.labelme.writer import mask_to_shapes, write_labelme
from data_tools.statistics import thumbnail
from marineseg.engines.prediction import Prediction
from marineseg.inference.frames import InputFrame, Source
from marineseg.inference.outputs.folder import OutputFolder
from marineseg.inference.outputs.image_copies import image_place, write_image
from marineseg.inference.outputs.writers import Writer
from marineseg.runtime.startup import log

CANDIDATES_PER_PICK = 4


class LabelMe(Writer):
    """Each file goes beside its image, which is copied to `out` unless it lies there already."""

    def __init__(self, folder: OutputFolder) -> None:
        super().__init__(folder)
        self.out = out = folder.path
        self._labelled: dict[Path, Path] = {}
        self._starts_folder = not any(out.rglob("*.json")) and not any(
            (out / name).exists() for name in CLASS_FILES
        )
        self._kept = 0

    def write(self, frame: InputFrame, prediction: Prediction) -> None:
        if image := self._vacancy(frame):
            self._label(image, frame.source, frame.pixels, prediction.mask, prediction.card.classes)

    def close(self) -> None:
        if self._kept:
            log.info(
                "Left alone %d frames that already have their files in %s", self._kept, self.out
            )

    def _vacancy(self, frame: InputFrame) -> Path | None:
        """Where the frame's image belongs, or None if it has its labels already."""
        original = Path(frame.source.location)
        is_image = frame.source.kind == "image"
        if is_image and original.parent.resolve().is_relative_to(self.out.resolve()):
            image = original
            if (twin := self._labelled.setdefault(image.with_suffix(""), image)) != image:
                log.warning("%s gets no labels: it shares their name with %s", image, twin.name)
        else:
            image = image_place(self.out, frame, lambda one: one.with_suffix(".json").exists())
        if image.with_suffix(".json").exists():
            self._kept += 1
            return None
        return image

    def _label(
        self,
        image: Path,
        source: Source,
        pixels: np.ndarray,
        mask: np.ndarray,
        classes: tuple[str, ...],
    ) -> None:
        shapes = mask_to_shapes(mask, classes)
        # A person may have saved this frame since it was found vacant.
        if image.with_suffix(".json").exists():
            return
        write_image(image, source, pixels)
        size = mask.shape[0], mask.shape[1]
        write_labelme(image.with_suffix(".json"), shapes, image.name, size, model_labelled=True)
        if self._starts_folder:
            names = ["_background_" if name == BACKGROUND else name for name in classes]
            (self.out / "labels.txt").write_text("\n".join(["__ignore__", *names, ""]), "utf-8")
            self._starts_folder = False


@dataclass(frozen=True, eq=False)
class _Candidate:
    image: Path
    source: Source
    uncertainty: float
    thumbnail: np.ndarray
    arrays: Path


class PickedLabelMe(LabelMe):
    """Labels only `count` frames. A few times as many candidates wait on disk until the end."""

    def __init__(self, folder: OutputFolder, count: int) -> None:
        super().__init__(folder)
        self._count = count
        self._pool: list[_Candidate] = []
        self._spool = tempfile.TemporaryDirectory()
        self._seen = 0

    def write(self, frame: InputFrame, prediction: Prediction) -> None:
        if prediction.health == "blind" or not (image := self._vacancy(frame)):
            return
        self._classes, self._seen = prediction.card.classes, self._seen + 1
        arrays = Path(self._spool.name) / f"{self._seen}.npz"
        looks = thumbnail(frame.pixels).astype(np.float32)
        self._pool.append(_Candidate(image, frame.source, prediction.uncertainty, looks, arrays))
        if len(self._pool) > CANDIDATES_PER_PICK * self._count:
            self._pool.pop(int(self._worth().argmin())).arrays.unlink(missing_ok=True)
        if self._pool[-1].arrays == arrays:
            np.savez(arrays, pixels=frame.pixels, mask=prediction.mask)

    def _worth(self) -> np.ndarray:
        """Each candidate's uncertainty times its distance from the nearest more uncertain one."""
        uncertainty = np.array([candidate.uncertainty for candidate in self._pool])
        rank = np.argsort(np.argsort(-uncertainty, kind="stable"))
        apart = squareform(pdist([candidate.thumbnail for candidate in self._pool]))
        return (uncertainty + 1e-9) * np.where(rank < rank[:, None], apart, np.inf).min(axis=1)

    def close(self) -> None:
        with self._spool:
            while len(self._pool) > self._count:
                self._pool.pop(int(self._worth().argmin()))
            for candidate in self._pool:
                with np.load(candidate.arrays) as stored:
                    pixels, mask = stored["pixels"], stored["mask"]
                self._label(candidate.image, candidate.source, pixels, mask, self._classes)
        log.info(
            "Correct these next: %s", ", ".join(candidate.image.name for candidate in self._pool)
        )
        super().close()
