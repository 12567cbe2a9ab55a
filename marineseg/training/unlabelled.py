"""Picks unlabelled frames, has a teacher label them, and adds them to the training frames."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from data_tools import Dataset, Frame, InputError
from data_tools.class_matching import LabelSet
from data_tools.errors import LISTED_PROBLEMS, refuse
from data_tools.formats.folders import holds_masks, split_of
from data_tools.formats.labels import Findings, Source
from data_tools.formats.masks.files import value_of, write_mask
from data_tools.formats.masks.pairing import is_by_product
from data_tools.images import read_image, resize
from data_tools.levels import conform
from data_tools.splitting.held_out import HeldOut
from data_tools.splitting.splits import Split
from data_tools.splitting.variety import looks, varied_order
from data_tools.statistics import measure_frames
from marineseg.engines.engine import Engine
from marineseg.inference import frames as inputs
from marineseg.metrics.logits import argmax
from marineseg.runs.card import Card
from marineseg.runtime.prefetching import prefetch
from marineseg.runtime.startup import log
from marineseg.training.progress import Stage

SET_NAME = "model-labelled"


def unlabelled_sources(paths: Sequence[Path], dataset: Dataset) -> list[inputs.Source]:
    """The files at `paths` and the data's own spare images, less masks and held-out folders."""
    from marineseg.inference.inputs import find_sources
    from marineseg.inference.outputs.folder import OutputFolder

    for path in (path for path in paths if not path.exists()):
        raise InputError(f"{path} does not exist. Give --unlabelled a folder, an image or a video.")
    found = [
        (path, source)
        for path in paths
        for source in find_sources([str(path)], OutputFolder(path / SET_NAME))
    ]
    found += [
        (root, inputs.Source("image", str(file), file.stem))
        for root, file in dataset.findings.unlabelled
    ]
    taken = {file for frame in dataset.frames for file in (frame.source.image, frame.source.label)}
    sources = {}
    for root, source in found:
        file = Path(source.location)
        folders = file.parts[len(root.parts) : -1]
        is_frame = file == root or not (any(map(holds_masks, folders)) or is_by_product(root, file))
        if is_frame and file not in taken and not {"val", "test"} & set(map(split_of, folders)):
            sources[file] = source
    if paths and not sources:
        raise InputError(
            f"{paths[0]} holds only masks and labelled, validation or test frames. Give "
            "--unlabelled other footage."
        )
    return list(sources.values())


def footage(sources: Sequence[inputs.Source], split: Split, most: int) -> Iterator[np.ndarray]:
    """Evenly spaced frames, less those that are too like a validation or test frame."""
    from marineseg.inference.sources.skimming import skim

    held_out, near = HeldOut(split), 0
    failures: list[str] = []
    for frame in prefetch(skim(sources, most, failures)):
        if held_out.is_near(frame.pixels, Path(frame.stem).name, frame.source.is_timed):
            near += 1
        else:
            yield frame.pixels
    for failure in failures[:LISTED_PROBLEMS]:
        log.warning("Not read whole: %s", failure)
    if near:
        log.info("%d unlabelled frames are too like validation or test frames to be used", near)


def pick(
    frames: Iterable[np.ndarray], about: int, card: Card, folder: Path, stage: Stage
) -> list[Path]:
    """Saves `about` so many frames at the working size, and returns the most varied first."""
    candidates: dict[Path, np.ndarray] = {}
    folder.mkdir(parents=True)
    for count, frame in enumerate(frames):
        stage.show(count / about, f"looking at frame {count + 1}")
        pixels = resize(conform(frame, card.channels, card.bits), card.fitted(frame.shape))
        if (own := looks(pixels)) is not None:
            file = folder / f"{count}.{'jpg' if card.bits == 8 else 'png'}"
            file.write_bytes(cv2.imencode(file.suffix, pixels[..., ::-1])[1].tobytes())
            candidates[file] = own
    files = list(candidates)
    return [files[n] for n in varied_order(np.stack([*candidates.values()]))] if files else []


def label(files: Sequence[Path], teacher: Engine, card: Card, seconds: float, stage: Stage) -> int:
    """Writes the teacher's mask beside as many of `files` as the time allows."""
    shared = [teacher.card.classes.index(name) for name in card.classes]
    count = 0
    for file in stage.within(files, seconds, "labelling"):
        logits = teacher.predict(read_image(file)).logits
        write_mask(_mask_file(file), argmax([logits[n] for n in shared]), card.colours)
        count += 1
    return count


def with_taught(dataset: Dataset, folder: Path) -> tuple[Dataset, list[Frame]]:
    """The data with the labelled frames of `folder` as one more set, and those frames."""
    images = sorted(folder.glob("images/*"))
    sources = [Source(file, _mask_file(file), "masks") for file in images]
    measured = measure_frames(folder, sources, findings := Findings())
    refuse(findings.problems)
    if not measured:
        return dataset, []
    group, set_id = len(dataset.class_names), len(dataset.sets)
    frames = [
        Frame(f"{SET_NAME}/{source.image.name}", source, statistics, "train", group, set_id)
        for source, statistics in measured.items()
    ]
    labels = {label for one in measured.values() for label in one.pixels}
    joined = replace(
        dataset,
        frames=(*dataset.frames, *frames),
        sets=(*dataset.sets, LabelSet(SET_NAME, dataset.classes)),
        class_names=(*dataset.class_names, {x: dataset.classes[value_of(x) or 0] for x in labels}),
    )
    return joined, frames


def _mask_file(image: Path) -> Path:
    return image.parent.with_name("masks") / f"{image.stem}.png"
