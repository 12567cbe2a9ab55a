"""`marineseg demo`: simulates a few frames, trains a lite model, and draws its test results."""

from functools import partial
from pathlib import Path

from data_tools.simulate import SIMULATOR_VERSION, simulate
from data_tools.storage import cache_folder, made_once
from marineseg.inference.api import predict
from marineseg.runs.folder import Run
from marineseg.training.api import train

# Sized so that it all takes under two minutes on two cores.
TAKES = 26
MINUTES = 1
SIZE = 540, 960


def run_demo() -> tuple[Run, Path]:
    """The run, and the folder of its overlays."""
    folder = cache_folder("simulated") / f"v{SIMULATOR_VERSION}" / "demo"
    data = made_once(folder, partial(simulate, "2", takes=TAKES))
    run = train("ca2hrnet-lite", data, minutes=MINUTES, size=SIZE)
    predict(run.saved_model, data / "test", run / "predictions")
    return run, run / "predictions" / "overlays"
