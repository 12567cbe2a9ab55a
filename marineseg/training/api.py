"""`marineseg.train`."""

import itertools
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock, Timeout

from data_tools import InputError
from data_tools.storage import PARTIAL_PREFIX, write_json
from marineseg.run_folder import PathLike, Run
from marineseg.runtime import log, start_tensorflow
from marineseg.training.plan import Plan, Request, plan_new, plan_resumed

if TYPE_CHECKING:
    import keras

RUNS = Path("runs")


def train(
    model: str | None = None,
    data: PathLike | None = None,
    *,
    scenario: str | int | None = None,
    out: PathLike | None = None,
    recipe: str | None = None,
    seed: int | None = None,
    pretrained: bool | PathLike = False,
    init: PathLike | None = None,
    teacher: PathLike | None = None,
    resume: bool = False,
    callbacks: Sequence["keras.callbacks.Callback"] = (),
    **settings: Any,
) -> Run:
    """Trains a model, scores it and exports a SavedModel. Returns the run.

    Args:
        model: A name from the model table; `init` and `resume` supply their own.
        data: A folder or zip archive of labelled frames. Without it a simulated scenario is used.
        scenario: 1, 2, 3 or "night"; with `data`, the sub-folder of that name.
        out: The run folder, by default a new one under `runs/`.
        recipe: "default" or "paper".
        seed: Decides the split, the starting weights and the order of the data.
        pretrained: True for ImageNet weights from the hub, or a timm safetensors file.
        init: A run to fine-tune.
        teacher: A run whose probabilities are learnt beside the labels.
        resume: Go on with the run in `out`, or the newest for this model and data.
        callbacks: Keras callbacks of your own.
        **settings: `epochs` or `minutes`, and any other setting of the recipe or the model.
    """
    if seed is not None and not 0 <= seed < 2**32:
        raise InputError(f"The seed is {seed}. Give a number from 0 to {2**32 - 1}.")
    scenario = None if scenario is None else str(scenario)
    request = Request(model, data, scenario, recipe, seed, pretrained, init, settings, teacher)
    if resume:
        run = Run.open(out or _newest_run(request))
        plan = plan_resumed(run, request)
    else:
        _check_free(out)
        plan = plan_new(request)
        run = Run(Path(out or _new_run(request)))
    _describe(plan, run)
    start_tensorflow()
    from marineseg.training import job

    network = job.starting_network(plan.config, run)
    with _exclusive(run):
        if not resume:
            _check_free(run)
            names = {part: [frame.name for frame in frames] for part, frames in plan.split.items()}
            write_json(run / "split.json", names)
            run.write_config(plan.config)
        job.run_to_end(network, plan, run, callbacks)
    return run


def _folder_name(request: Request) -> str:
    data = Path(request.data).resolve().stem if request.data else "simulated"
    return "-".join(filter(None, (request.model or "tuned", data, request.scenario)))


def _new_run(request: Request) -> Path:
    first = RUNS / _folder_name(request)
    numbered = (Path(f"{first}.{number}") for number in itertools.count(2))
    return next(path for path in itertools.chain([first], numbered) if not path.exists())


def _newest_run(request: Request) -> Path:
    name = _folder_name(request)
    configs = [
        path for path in RUNS.glob("*/config.json") if name in (path.parent.name, path.parent.stem)
    ]
    if not configs:
        raise InputError(f"There is no run {RUNS / name} to resume. Name its folder with --out.")
    return max(configs, key=lambda path: path.stat().st_mtime).parent


def _check_free(out: PathLike | None) -> None:
    if out is None or not (path := Path(out)).exists():
        return
    if Run(path).exists():
        raise InputError(f"{path} already holds a run. Add --resume, or choose another --out.")
    if path.is_file() or any(not entry.name.startswith(".") for entry in path.iterdir()):
        raise InputError(f"{path} is not an empty folder. Choose another --out.")


@contextmanager
def _exclusive(run: Run) -> Iterator[None]:
    run.path.mkdir(parents=True, exist_ok=True)
    lock = FileLock(run / ".lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(
            f"Another process is training in {run.path}. Wait for it to end."
        ) from None
    try:
        for leftover in list(run.path.rglob(f"{PARTIAL_PREFIX}*")):
            shutil.rmtree(leftover)
        yield
    finally:
        lock.release()


def _describe(plan: Plan, run: Run) -> None:
    config = plan.config
    counts = ", ".join(f"{len(frames)} {part}" for part, frames in plan.split.items())
    kind = "Simulated frames" if config.simulated else "Frames"
    log.info("%s: %s. Classes: %s.", kind, counts, ", ".join(config.classes))
    log.info("Training %s at %d×%d (height × width) into %s", config.model, *config.size, run.path)
    log.info("Watch it with: tensorboard --logdir %s", run / "tensorboard")
