"""Finds the fastest engine that keeps a run's result, once, and remembers it."""

import itertools
import json
import shutil
from functools import partial
from pathlib import Path

from data_tools import InputError
from data_tools.storage import cache_folder, digest, made_once, write_json
from marineseg.inference.agreement import Agreement, Sample, compare, noise_samples
from marineseg.inference.engines import Engine, open_engine, open_openvino, open_serving
from marineseg.inference.exporting import checking_frames, float_fault
from marineseg.inference.formats import OPENVINO_FILE
from marineseg.keras_file import checksums
from marineseg.run_folder import Run
from marineseg.runtime import forbid_telemetry, has_gpu, log, muted
from marineseg.version import __version__

CHECK_FRAMES = 8
# Pixel agreement alone would not notice the loss of a rare class.
MIN_CLASS_AGREEMENT = 0.98
KEPT_ENGINES = 8


def fastest_engine(run: Run) -> Engine:
    if shutil.which("nvidia-smi") and has_gpu():
        return open_engine(run.path)
    folder = made_once(cache_folder("engines") / _key(run), partial(_prepare, run))
    precision = json.loads((folder / "choice.json").read_bytes())["precision"]
    return open_openvino(folder / OPENVINO_FILE, precision) if precision else open_engine(run.path)


def _key(run: Run) -> str:
    """By content and processor, so that a cache made in a container's image stays warm."""
    forbid_telemetry()
    import openvino

    processor = openvino.Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")
    return digest(checksums(run.model_file), run.card, __version__, openvino.__version__, processor)


def _prepare(run: Run, folder: Path) -> None:
    log.info("Preparing the fastest engine for this machine. This happens once.")
    choices = cache_folder("engines").glob("*/choice.json")
    for old in sorted(choices, key=lambda file: -file.stat().st_mtime)[KEPT_ENGINES - 1 :]:
        shutil.rmtree(old.parent, ignore_errors=True)
    write_json(folder / "choice.json", {"precision": _choose(run, folder)})


def _choose(run: Run, folder: Path) -> str | None:
    """Converts the run into `folder`. Returns OpenVINO's precision, or None to stay on Keras."""
    serving = open_serving(run, batch=1)
    forbid_telemetry()
    import openvino

    from marineseg.inference.converters import write_openvino

    with muted():
        try:
            write_openvino(serving, folder, ())
        except (RuntimeError, openvino.frontend.OpConversionFailure):
            # A model of the user's own may hold an operation that OpenVINO lacks.
            return None
    precisions = ["f32"]
    try:
        dataset = run.dataset()
        frames = checking_frames(run, dataset, CHECK_FRAMES)
        samples: list[Sample] = [(dataset.image(frame), None) for frame in frames]
        if "BF16" in openvino.Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES"):
            precisions.insert(0, "bf16")
    except InputError:
        # Noise can show a faulty conversion, but not what a lower precision would cost.
        samples = noise_samples(serving.card)
    engines = [open_openvino(folder / OPENVINO_FILE, precision) for precision in precisions]
    agreements = compare(engines, Engine("keras", serving.card, serving.run), samples)
    return next(itertools.compress(precisions, map(_keeps, agreements)), None)


def _keeps(agreement: Agreement) -> bool:
    by_class = [iou for iou in agreement.mutual["iou"].values() if iou is not None]
    return not float_fault(agreement) and min(by_class) >= MIN_CLASS_AGREEMENT
