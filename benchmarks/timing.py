"""Runs cases in processes of their own, in turns, so that drift affects them alike."""

import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parent.parent
PEER_PYTHON = ROOT / "benchmarks/.peers/bin/python"
# Idle threads of the last case spin for a moment.
SETTLE_SECONDS = 0.1


class Call:
    """A function in this package, as "module:name". Those in `peer…` modules run as peers.

    An argument that is itself a `Call` stands for the folder that it fills, once.
    """

    def __init__(self, function: str, *arguments: object) -> None:
        self.function = function
        self.arguments = arguments

    def __str__(self) -> str:
        words = " ".join([self.function, *map(str, self.arguments)])
        return re.sub(r"\W+", "-", words.replace("materials:", ""))


@dataclass(frozen=True)
class Case:
    """`call` returns the work to time, which handles `frames` frames."""

    label: str
    call: Call
    frames: int = 1


@dataclass(frozen=True)
class Timing:
    milliseconds: list[float]
    peak_gb: float

    @property
    def median(self) -> float:
        return statistics.median(self.milliseconds)


class Bench:
    def __init__(self, folder: Path, rounds: int) -> None:
        self.folder = folder.resolve()
        self.rounds = rounds

    def made(self, call: Call) -> Path:
        path = self.folder / str(call)
        if not path.exists():
            scratch = path.with_name(f"{path.name}.partial")
            shutil.rmtree(scratch, ignore_errors=True)
            scratch.mkdir(parents=True)
            subprocess.run(self._command(call, str(scratch)), cwd=ROOT, check=True)
            scratch.rename(path)
        return path

    def measure(self, cases: Sequence[Case]) -> list[Timing | None]:
        """Milliseconds a frame in each round; None for a case that failed."""
        commands = [self._command(case.call) for case in cases]
        with ExitStack() as stack:
            workers = [stack.enter_context(_start(command)) for command in commands]
            ready = [worker for worker in workers if _answer(worker)]
            rounds = [
                {worker: json.loads(_answer(worker, "time\n")) for worker in ready}
                for _ in range(self.rounds)
            ]
        return [
            Timing([one[worker][0] / case.frames for one in rounds], rounds[-1][worker][1])
            if worker in ready
            else None
            for case, worker in zip(cases, workers, strict=True)
        ]

    def _command(self, call: Call, *first: str) -> list[str]:
        is_peer = call.function.startswith("peer") and PEER_PYTHON.exists()
        given = [str(self.made(one)) if isinstance(one, Call) else one for one in call.arguments]
        python = str(PEER_PYTHON) if is_peer else sys.executable
        function = f"benchmarks.{call.function}"
        return [python, "-m", "benchmarks.worker", function, json.dumps([*first, *given])]


def _start(command: list[str]) -> subprocess.Popen:
    # Or JAX would take most of a GPU from the cases beside it.
    variables = os.environ | {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    pipe = subprocess.PIPE
    return subprocess.Popen(
        command, stdin=pipe, stdout=pipe, text=True, bufsize=1, cwd=ROOT, env=variables
    )


def _answer(worker: subprocess.Popen, question: str = "") -> str:
    assert worker.stdin and worker.stdout
    time.sleep(SETTLE_SECONDS)
    worker.stdin.write(question)
    return worker.stdout.readline()
