"""`marineseg.export`: converts a run, checks the result, and keeps it only if it passes."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from data_tools import Dataset, Frame, InputError
from data_tools.images import fit_within, resize
from data_tools.levels import conform
from data_tools.reader import PathLike, Paths
from data_tools.storage import atomic
from marineseg.errors import ExportFailed
from marineseg.evaluation.tables import percent
from marineseg.inference.agreement import (
    MIN_PIXEL_AGREEMENT,
    Agreement,
    Sample,
    compare,
    noise_samples,
    spread,
)
from marineseg.inference.engines import Engine, open_engine, open_serving
from marineseg.inference.formats import FORMATS, SUFFIXES
from marineseg.run_folder import Run
from marineseg.runtime import log, muted

MAX_INT8_LOSS = 0.005
# A class is lost when int8 leaves it less than this share of its IoU.
LOST_CLASS_SHARE = 0.5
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
    run: PathLike, format: str, out: PathLike, *, int8: bool = False, data: Paths | None = None
) -> Export:
    """Exports a run. Raises `ExportFailed`, and writes nothing, if the result is not kept.

    Args:
        run: A run folder.
        format: "savedmodel", "onnx", "openvino" or "litert".
        out: A new file for ONNX and LiteRT, which gets their suffix; a new folder for the others.
        int8: Quantise, calibrated on the run's training frames.
        data: The run's data, if it has moved.
    """
    source, path = Run.open(run), _destination(Path(out), format, int8)
    card = source.config.card
    calibration = []
    samples: Iterable[Sample]
    if data or int8 or source.has_data():
        dataset = source.dataset(data)
        checked = checking_frames(
            source, dataset, INT8_CHECK_FRAMES if int8 else FLOAT_CHECK_FRAMES
        )
        samples = ((dataset.image(frame), dataset.mask(frame)) for frame in checked)
        checked_on = "simulated validation" if card.simulated else "validation"
        for frame in _calibration_frames(source, dataset) if int8 else ():
            image = conform(dataset.image(frame), card.channels, card.bits)
            calibration.append(resize(image, fit_within(frame.size, card.size))[None])
    else:
        log.warning("The run's data has moved, so the check is on noise. Give it with --data.")
        samples, checked_on = noise_samples(card), "noise"
    log.info("Converting %s to %s", source.path, format)
    serving = open_serving(source, batch=None if format == "savedmodel" else 1)
    from marineseg.inference.converters import WRITERS

    with atomic(path) as scratch:
        with muted():
            WRITERS[format](serving, scratch, calibration)
        engine = open_engine(scratch)
        # As other programs will run it, and by the quicker way that `predict` takes.
        ways = [replace(engine, logits=None), engine] if engine.logits else [engine]
        agreements = compare(ways, Engine("keras", card, serving.run), samples)
        for fault in filter(None, map(int8_fault if int8 else float_fault, agreements)):
            raise ExportFailed(f"{path} was not written: {fault}")
        if path.suffix == ".xml":
            scratch.with_suffix(".bin").replace(path.with_suffix(".bin"))
    return Export(
        path, replace(agreements[0], milliseconds=agreements[-1].milliseconds), checked_on
    )


def checking_frames(run: Run, dataset: Dataset, most: int) -> list[Frame]:
    names = run.split_names
    return dataset.named(spread(names["val"] or names["train"], most))


def _calibration_frames(run: Run, dataset: Dataset) -> list[Frame]:
    """Frames from all over the training split, and for each class the one with the most of it."""
    frames = dataset.named(run.split_names["train"])
    pixels = np.stack([dataset.class_pixels([frame]) for frame in frames])
    richest = [frames[index] for index in pixels.argmax(axis=0)]
    return list(dict.fromkeys([*richest, *spread(frames, CALIBRATION_FRAMES)]))


def float_fault(agreement: Agreement) -> str | None:
    if agreement.pixels >= MIN_PIXEL_AGREEMENT:
        return None
    return f"it agrees with the Keras model on only {100 * agreement.pixels:.3f}% of pixels."


def int8_fault(agreement: Agreement) -> str | None:
    before, after = agreement.reference_scores, agreement.scores
    advice = "Export it without --int8."
    for name, iou in before["iou"].items():
        if iou and (after["iou"][name] or 0) < LOST_CLASS_SHARE * iou:
            kept = percent(after["iou"][name])
            return f"int8 loses the class {name!r}, from {percent(iou)} to {kept} IoU. {advice}"
    if before["miou"] - after["miou"] > MAX_INT8_LOSS:
        was, now = percent(before["miou"]), percent(after["miou"])
        return f"int8 takes mean IoU from {was} to {now}. {advice}"
    return None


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
