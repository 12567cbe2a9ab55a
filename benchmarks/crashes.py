"""Kills training at random moments, and checks that it still ends on the same weights.

python -m benchmarks.crashes DATA [KILLS]
"""

import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import safetensors.numpy

from data_tools.storage import PARTIAL_PREFIX
from marineseg.runs.folder import Run

POLL_SECONDS = 0.001
LONGEST_WAIT_SECONDS = 600
# A kill is aimed at each of these in turn: at no file, or at one that is being written.
TARGETS = (None, "model.keras", None, "state.safetensors")


def _wait_until(happened: Callable[[], object], process: subprocess.Popen) -> None:
    deadline = time.monotonic() + LONGEST_WAIT_SECONDS
    while process.poll() is None and not happened():
        if time.monotonic() > deadline:
            process.kill()
            raise TimeoutError("Training neither saved nor ended.")
        time.sleep(POLL_SECONDS)


def _being_written(run: Path) -> set[Path]:
    """Unlike `glob`, `os.walk` passes over a folder that is removed while it is read."""
    return {
        Path(folder, name)
        for folder, _, names in os.walk(run)
        if Path(folder).name.startswith(PARTIAL_PREFIX)
        for name in names
    }


def kill_repeatedly(command: list[str], run: Path, kills: int, longest: float) -> list[str]:
    """Starts `command` and kills it, `kills` times. Returns what each kill left half written."""
    generator, seen, unfinished = random.Random(0), [], partial(_being_written, run)
    for number in range(kills):
        stale, target = unfinished(), TARGETS[number % len(TARGETS)]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as job:
            if target:
                _wait_until(lambda: any(f.name == target for f in unfinished() - stale), job)  # noqa: B023
            else:
                time.sleep(generator.uniform(0, longest))
            job.kill()
            log = job.communicate()[1].decode()
        if job.returncode > 0:
            raise RuntimeError(log)
        left = ", ".join(sorted(file.name for file in unfinished() - stale))
        seen.append("ended by itself" if job.returncode == 0 else left or "no save")
    return seen


def same_weights(*runs: Path) -> bool:
    first, second = (safetensors.numpy.load_file(Run(run).checkpoint_file) for run in runs)
    return all(first[key].tobytes() == second[key].tobytes() for key in first)


def main(data: str, kills: str = "20") -> None:
    with tempfile.TemporaryDirectory() as scratch:
        whole, broken = Path(scratch, "whole"), Path(scratch, "broken")
        train = [sys.executable, "-m", "marineseg", "train", "--model=cgsegnet-lite", "--resume"]
        train += [f"--data={data}", "--size=64", "--epochs=12", "--out"]
        started = time.perf_counter()
        subprocess.run([*train, whole], check=True, capture_output=True)
        longest = (time.perf_counter() - started) / 3
        print(*kill_repeatedly([*train, str(broken)], broken, int(kills), longest), sep="\n")
        subprocess.run([*train, broken], check=True, capture_output=True)
        if not same_weights(whole, broken):
            sys.exit("The weights differ from those of the unbroken run.")
        print("The weights and the optimizer's state equal the unbroken run's, bit for bit.")


if __name__ == "__main__":
    main(*sys.argv[1:])
