"""Trains each run of a study in a process of its own, which a crash cannot spread from."""

import contextlib
import subprocess
import sys

from data_tools.files import as_paths
from marineseg.config.settings import as_text
from marineseg.reproduction.study import Study, Trial
from marineseg.runtime.errors import Interrupted
from marineseg.runtime.signals import caught_signals
from marineseg.runtime.startup import log

POLL_SECONDS = 0.2


def train_all(study: Study) -> dict[str, str]:
    """Trains or resumes whatever is not finished. Returns why each failed row failed."""
    failures = {}
    # Each row's first run comes before any second one, so that a whole table is ready soonest.
    trials = [trial for group in zip(*study.trials.values(), strict=True) for trial in group]
    for number, trial in enumerate(trials, start=1):
        if trial.run.exists():
            # Another table that shares this run may be training it.
            with trial.run.lock():
                if trial.run.is_finished:
                    continue
        log.info("\nRun %d of %d: %s", number, len(trials), trial.row.name)
        if status := _wait_for(_command(study, trial)):
            cause = f"signal {-status}" if status < 0 else f"exit status {status}"
            failures[trial.row.name] = f"training in {trial.run.path} ended with {cause}"
    return failures


def _command(study: Study, trial: Trial) -> list[str]:
    config = study.plan.config
    data = [f"--data={path}" for path in as_paths(config.data)] or [f"--scenario={config.scenario}"]
    return [
        *(sys.executable, "-m", "marineseg", "train", "--resume", *data),
        *(f"--model={trial.row.model}", f"--out={trial.run.path}"),
        *(f"--set={key}={as_text(value)}" for key, value in trial.settings.items()),
    ]


def _wait_for(command: list[str]) -> int:
    with caught_signals() as signals, subprocess.Popen(command, stdout=subprocess.DEVNULL) as child:
        while child.poll() is None and not signals:
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.wait(POLL_SECONDS)
        if signals:
            child.terminate()
            child.wait()
            raise Interrupted(signals[0], "Run the same command to go on.")
    return child.returncode
