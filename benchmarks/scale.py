"""Start-up, epoch time and memory, on data of the usual size and of ten times that.

python -m benchmarks.scale [FOLDER]
"""

import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from data_tools.simulate import simulate

# A scenario, its model, the takes that are simulated, and the usual number of frames.
KINDS = {
    "640×512 masks": ("night", "cgsegnet-lite", 50, 3000),
    "1080p labelMe": ("2", "ca2hrnet-lite", 5, 500),
}
FACTORS = (1, 10)
HEADER = (
    "| Simulated data | Frames | First start, s | Second start, s | Epoch, s | Peak GB "
    "| Cache GB | Cached again |"
)


class _Measured(Exception):
    pass


def multiply(source: Path, folder: Path, frames: int) -> None:
    """Fills `folder` with clips that are hard links to the frames in `source`."""
    files = [file for file in source.rglob("*") if file.suffix in (".png", ".jpg", ".json")]
    for clip in range(2 * frames // len(files)):
        for file in files:
            is_mask_layout = file.suffix == ".png"
            name = f"{file.parent.name}/{clip}_" if is_mask_layout else f"clip{clip}/"
            link = folder / f"{name}{file.name}"
            link.parent.mkdir(parents=True, exist_ok=True)
            link.hardlink_to(file)


def measure(model: str, data: str, with_epoch: str) -> None:
    """Runs in a process of its own. An epoch is its training steps, without its validation."""
    started = time.perf_counter()
    import marineseg
    from marineseg.runtime.startup import start_tensorflow

    start_tensorflow()
    import keras

    class Clock(keras.callbacks.Callback):
        first_step = 0.0

        def on_train_batch_end(self, batch: int, logs: object = None) -> None:
            self.first_step = self.first_step or time.perf_counter()
            if not with_epoch:
                raise _Measured

        def on_test_begin(self, logs: object = None) -> None:
            raise _Measured

    with tempfile.TemporaryDirectory() as out:
        try:
            marineseg.train(model, data, out=out, epochs=1, callbacks=[clock := Clock()])
        except _Measured:
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
            ended = time.perf_counter()
    print(json.dumps([clock.first_step - started, ended - clock.first_step, peak]))


def _start(model: str, data: Path, cache: Path, with_epoch: bool) -> list[float]:
    call = "import sys; from benchmarks.scale import measure; measure(*sys.argv[1:])"
    command = [sys.executable, "-c", call, model, str(data), "yes" * with_epoch]
    variables = os.environ | {"MARINESEG_CACHE": str(cache)}
    return json.loads(subprocess.check_output(command, env=variables))


def _row(model: str, source: Path, frames: int) -> list[str]:
    data, cache = source.with_name("data"), source.with_name("cache")
    multiply(source, data, frames)
    first, _, first_peak = _start(model, data, cache, with_epoch=False)
    between = time.time()
    second, epoch, peak = _start(model, data, cache, with_epoch=True)
    stored = [file.stat() for file in cache.rglob("*.*")]
    for folder in (data, cache):
        shutil.rmtree(folder)
    return [
        *(f"{frames:,}", f"{first:.0f}", f"{second:.0f}", f"{epoch:.1f}"),
        f"{max(first_peak, peak):.1f}",
        f"{sum(stat.st_size for stat in stored) / 1e9:.1f}",
        str(sum(stat.st_mtime > between for stat in stored)),
    ]


def main(folder: str | None = None) -> None:
    print(HEADER, "| --- " * 8 + "|", sep="\n")
    for kind, (scenario, model, takes, usual) in KINDS.items():
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            simulate(scenario, source := Path(scratch, "source"), takes=takes)
            for factor in FACTORS:
                cells = " | ".join([kind, *_row(model, source, factor * usual)])
                print(f"| {cells} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
