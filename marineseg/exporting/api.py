"""`marineseg.export`: converts a run, checks the result, and keeps it only if it passes."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter, ValidationError

from data_tools import Dataset, InputError
from data_tools.files import PathLike, Paths
from data_tools.images import Size, resize
from data_tools.levels import conform
from data_tools.storage import atomic
from marineseg.config.recipes import SizeSetting
from marineseg.display.tables import percent
from marineseg.engines.engine import Engine, ResizingEngine
from marineseg.engines.formats import FORMATS, SUFFIXES
from marineseg.engines.opening import open_engine, open_run
from marineseg.exporting.parity import (
    Agreement,
    Predict,
    Sample,
    checking_samples,
    float_fault,
    int8_fault,
    measure_agreement,
    spread,
)
from marineseg.runs.folder import Run
from marineseg.runtime.errors import ExportFailed
from marineseg.runtime.startup import log, muted

FLOAT_CHECK_FRAMES = 16
INT8_CHECK_FRAMES = 200
CALIBRATION_FRAMES = 32


@dataclass(frozen=True)
class Export:
    path: Path
    agreement: Agreement
    checked_on: str

    def __str__(self) -> str:
        check = self.agreement
        lines = [
            f"Wrote {self.path}",
            f"Agreement with the Keras model: {100 * check.pixels:.3f}% of pixels, "
            f"on {check.frames} {self.checked_on} frames",
            f"Latency: {check.milliseconds:.1f} ms a frame in `predict`",
        ]
        if check.scores["miou"] is not None:
            own, keras = percent(check.scores["miou"]), percent(check.reference_scores["miou"])
            lines.insert(2, f"Mean IoU on them: {own}, and {keras} for the Keras model")
        return "\n".join(lines)


def export(
    run: PathLike,
    format: str,
    out: PathLike,
    *,
    int8: bool = False,
    data: Paths | None = None,
    size: str | Size | None = None,
) -> Export:
    """Exports a run. Raises `ExportFailed`, and writes nothing, if the result is not kept.

    Args:
        run: A run folder.
        format: "savedmodel", "onnx", "openvino" or "litert".
        out: A new file for ONNX and LiteRT, which gets their suffix; a new folder for the others.
        int8: Quantise, calibrated on the run's training frames.
        data: The run's data, if it has moved.
        size: The height and width of the camera's frames, for a graph of fixed shapes.

    >>> marineseg.export("runs/first", "onnx", "first").path.name
    'first.onnx'
    """
    frame_size = _frame_size(size)
    source, path = Run.open(run), _destination(Path(out), format, int8)
    card = source.config
    dataset = source.dataset(data) if data or int8 or source.has_data() else None
    if not dataset:
        log.warning("The run's data has moved, so the check is on noise. Give it with --data.")
    checked_on = "simulated " * card.simulated + "validation" if dataset else "noise"
    calibration = _calibration(source, dataset, frame_size) if dataset and int8 else []
    log.info("Converting %s to %s", source.path, format)
    reference = open_run(source, None if format == "savedmodel" and not size else 1, frame_size)
    from marineseg.exporting.converters import WRITERS

    with atomic(path) as scratch:
        with muted():
            WRITERS[format](reference.serving, scratch, calibration)
        engine = open_engine(scratch)
        # As other programs will run it, and as `predict` does if that differs.
        ways: list[Predict] = [partial(Engine.predict, engine)]
        ways += [engine.predict] * (isinstance(engine, ResizingEngine) and not size)
        most = INT8_CHECK_FRAMES if int8 else FLOAT_CHECK_FRAMES
        samples = (_at_size(one, frame_size) for one in checking_samples(source, dataset, most))
        agreements = measure_agreement(ways, reference, samples)
        for fault in filter(None, map(int8_fault if int8 else float_fault, agreements)):
            raise ExportFailed(f"{path} was not written: {fault}")
        if path.suffix == ".xml":
            scratch.with_suffix(".bin").replace(path.with_suffix(".bin"))
    return Export(
        path, replace(agreements[0], milliseconds=agreements[-1].milliseconds), checked_on
    )


def _frame_size(size: str | Size | None) -> Size | None:
    try:
        return None if size is None else TypeAdapter(SizeSetting).validate_python(size)
    except ValidationError:
        raise InputError(f"--size is {size}. Give HxW, with sides from 32 to 8192.") from None


def _at_size(sample: Sample, size: Size | None) -> Sample:
    if not size:
        return sample
    image, truth = sample
    return resize(image, size), None if truth is None else resize(truth, size, labels=True)


def _calibration(run: Run, dataset: Dataset, size: Size | None) -> list[np.ndarray]:
    """Frames from all over the training split, and for each class the one with the most of it."""
    frames = dataset.named(run.split_names["train"])
    pixels = np.stack([dataset.class_pixels([frame]) for frame in frames])
    richest = [frames[index] for index in pixels.argmax(axis=0)]
    chosen, card = dict.fromkeys([*richest, *spread(frames, CALIBRATION_FRAMES)]), run.config
    images = (conform(dataset.image(frame), card.channels, card.bits) for frame in chosen)
    return [resize(image, size or card.fitted(image.shape))[None] for image in images]


def _destination(out: Path, format: str, int8: bool) -> Path:
    if format not in FORMATS:
        raise InputError(f"There is no format {format!r}. Choose from {', '.join(FORMATS)}.")
    if int8 and format == "savedmodel":
        raise InputError("A SavedModel has no int8 form. Choose openvino, onnx or litert.")
    if format in ("onnx", "litert") and out.suffix != SUFFIXES[format]:
        out = out / f"model{SUFFIXES[format]}" if out.is_dir() else Path(f"{out}{SUFFIXES[format]}")
    if out.suffix == ".xml" and format != "openvino":
        raise InputError(f"{out} is a name for an OpenVINO model. Choose another --out.")
    for path in (out, out.with_suffix(".bin")) if out.suffix == ".xml" else (out,):
        if path.exists() and (path.is_file() or any(path.iterdir())):
            raise InputError(f"{path} already exists. Delete it, or choose another --out.")
    return out
