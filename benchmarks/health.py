"""How often a model's frames are flagged, at home and in a new place, and what that costs.

python -m benchmarks.health RUN ELSEWHERE

ELSEWHERE is a data set with a water class. Both are scored on their test frames.
"""

import statistics
import sys
import timeit
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

import marineseg
from data_tools import open_dataset
from data_tools.classes import IGNORE
from data_tools.splitting.splits import split_dataset

POOR_IOU = 0.8


def share(flags: Sequence[bool]) -> str:
    return f"{sum(flags)} of {len(flags)}"


def milliseconds(predict: Callable[[np.ndarray], object], frame: np.ndarray) -> float:
    return 100 * timeit.timeit(partial(predict, frame), number=10)


def main(folder: str, elsewhere: str) -> None:
    run, predictor, other = (
        marineseg.Run.open(folder),
        marineseg.load(folder),
        open_dataset(elsewhere),
    )
    home = run.dataset()
    images = list(map(home.image, run.split(home)["test"]))
    print("Its own frames:", share([predictor.predict(image).health != "ok" for image in images]))
    flags: dict[bool, list[bool]] = {True: [], False: []}
    for frame in split_dataset(other)["test"]:
        result, labels = predictor.predict(other.image(frame)), other.mask(frame)
        said = (result.mask == predictor.classes.index("water")) & (labels != IGNORE)
        truth = labels == other.classes.index("water")
        flags[(said & truth).sum() < POOR_IOU * (said | truth).sum()].append(result.health != "ok")
    print(f"Elsewhere, with water IoU under {POOR_IOU}:", share(flags[True]))
    print("Elsewhere, the rest:", share(flags[False]))
    ways = predictor.engine.predict, predictor.predict
    times = [[milliseconds(way, image) for way in ways] for image in images[:40]]
    without, checked = map(statistics.median, zip(*times, strict=True))
    print(f"A frame takes {without:.2f} ms, and {checked:.2f} with its health")


if __name__ == "__main__":
    main(*sys.argv[1:])
