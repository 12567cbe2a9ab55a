"""Converts a run once to the fastest engine that keeps its result, and caches that."""

import itertools
import json
from functools import partial
from pathlib import Path

from data_tools import InputError
from data_tools.storage import cache_folder, digest, evict, made_once, write_json
from marineseg.engines.engine import Engine
from marineseg.engines.opening import open_engine, open_run
from marineseg.exporting.parity import Agreement, checking_samples, float_fault, measure_agreement
from marineseg.models.keras_file import checksums
from marineseg.runs.folder import Run
from marineseg.runtime.startup import (
    has_usable_gpu,
    log,
    muted,
    warn_of_idle_gpu,
    without_telemetry,
)
from marineseg.version import __version__

CHECK_FRAMES = 8
# Pixel agreement alone would not notice the loss of a rare class.
MIN_CLASS_AGREEMENT = 0.98
# In logits: probabilities of 0.525 and 0.475. A far ship has many such pixels on its outline.
TIE = 0.1
KEPT_ENGINES = 8
CHOICE_FILE = "choice.json"


def cached_engine(run: Run) -> Engine:
    if has_usable_gpu():
        return open_run(run)
    warn_of_idle_gpu()
    with without_telemetry():
        import openvino

    processor = openvino.Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")
    # By content and processor, so that a cache made in a container's image stays warm.
    model = checksums(run.trained_model_file), run.card
    key = digest(model, __version__, openvino.__version__, processor)
    folder = made_once(cache_folder("engines") / key, partial(_prepare, run, "BF16" in processor))
    precision = json.loads((folder / CHOICE_FILE).read_bytes())["precision"]
    return open_engine(folder, precision=precision) if precision else open_run(run)


def _prepare(run: Run, has_bfloat16: bool, folder: Path) -> None:
    log.info("Preparing the fastest engine for this machine. This happens once.")
    stored = cache_folder("engines").glob(f"*/{CHOICE_FILE}")
    evict({file.parent: 1 for file in stored}, KEPT_ENGINES - 1)
    write_json(folder / CHOICE_FILE, {"precision": _choose(run, has_bfloat16, folder)})


def _choose(run: Run, has_bfloat16: bool, folder: Path) -> str | None:
    """Converts the run into `folder`. Returns OpenVINO's precision, or None to stay on Keras."""
    reference = open_run(run, batch=1)
    import openvino

    from marineseg.exporting.converters import write_openvino

    with muted():
        try:
            write_openvino(reference.serving, folder, ())
        except (RuntimeError, openvino.frontend.OpConversionFailure):
            if not run.config.own_model:
                raise
            # A model of the user's own may hold an operation that OpenVINO lacks.
            return None
    try:
        dataset = run.dataset()
        samples = list(checking_samples(run, dataset, CHECK_FRAMES))
    except InputError:
        # Noise can show a faulty conversion, but not what a lower precision would cost.
        samples, has_bfloat16 = list(checking_samples(run, None, CHECK_FRAMES)), False
    precisions = ["bf16"] * has_bfloat16 + ["f32"]
    candidates = [open_engine(folder, precision=precision).predict for precision in precisions]
    agreements = measure_agreement(candidates, reference, samples, TIE)
    return next(itertools.compress(precisions, map(_keeps, agreements)), None)


def _keeps(agreement: Agreement) -> bool:
    by_class = [iou for iou in agreement.mutual["iou"].values() if iou is not None]
    return not float_fault(agreement) and min(by_class) >= MIN_CLASS_AGREEMENT
