"""Takes a run folder for one process, and begins the run in it."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from filelock import Timeout

from data_tools import InputError
from data_tools.splitting.similarity import Signatures
from data_tools.storage import PARTIAL_PREFIX, write_json
from marineseg.runs.folder import Run
from marineseg.runs.lineage import learnt_by, write_learnt
from marineseg.training.plan import Plan


def check_free(run: Run) -> None:
    path = run.path
    if run.exists():
        raise InputError(f"{path} already holds a run. Add --resume, or choose another --out.")
    if path.is_file() or any(not entry.name.startswith(".") for entry in path.glob("*")):
        raise InputError(f"{path} is not an empty folder. Choose another --out.")


@contextmanager
def locked_run(run: Run, plan: Plan) -> Iterator[None]:
    run.path.mkdir(parents=True, exist_ok=True)
    try:
        held = run.lock().acquire(blocking=False)
    except Timeout:
        raise InputError(
            f"Another process is training in {run.path}. Wait for it to end."
        ) from None
    with held:
        for leftover in list(run.path.rglob(f"{PARTIAL_PREFIX}*")):
            shutil.rmtree(leftover, ignore_errors=True)
        if not plan.resumes:
            check_free(run)
            # With this one file the folder is a run, and all else can be made again.
            run.write_config(plan.config)
        if not run.learnt_file.exists():
            inherited = [learnt_by(parent, plan.dataset) for parent in plan.config.parents]
            write_learnt(run, Signatures.joined([Signatures.of(plan.split["train"]), *inherited]))
        if not run.split_file.exists():
            names = {part: [frame.name for frame in frames] for part, frames in plan.split.items()}
            write_json(run.split_file, names)
        yield
