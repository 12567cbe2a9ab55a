"""Seeded, simulated stand-ins for the papers' data, written as ordinary files."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from tqdm import tqdm

from data_tools.errors import InputError
from data_tools.files import PathLike
from data_tools.reader import SIMULATED_MARKER
from data_tools.simulate import daylight, night
from data_tools.storage import cache_folder, made_once

SCENARIOS = ("1", "2", "3", "night")
# Raise it when the pictures change, so that they are written again.
SIMULATOR_VERSION = 1


def scenario_folder(scenario: str) -> Path:
    """The folder of a built-in scenario, which is written on first use."""
    folder = cache_folder("simulated") / f"v{SIMULATOR_VERSION}-scenario-{scenario}"
    return made_once(folder, partial(simulate, scenario))


def simulate(scenario: str, folder: PathLike, seed: int = 0, takes: int | None = None) -> None:
    """Writes a scenario into `folder`. A take is one setting with its own vessels."""
    if scenario not in SCENARIOS:
        raise InputError(f"There is no scenario {scenario!r}. Choose from {', '.join(SCENARIOS)}.")
    folder = Path(folder)
    folder.mkdir(parents=True)
    (folder / SIMULATED_MARKER).write_text(f"Simulated frames: scenario {scenario}, seed {seed}.\n")
    if scenario == "night":
        takes = takes or night.TAKES
        write = partial(night.write_take, folder, seed)
    else:
        takes = takes or daylight.TAKES
        write = partial(daylight.write_take, folder, seed, scenario)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        done = pool.map(write, range(takes))
        list(tqdm(done, f"Simulating scenario {scenario}", takes, disable=None, leave=False))
