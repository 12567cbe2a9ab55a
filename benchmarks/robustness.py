"""A run's test scores on dimmed frames, and on frames of another shape than it was trained on.

python -m benchmarks.robustness RUN
"""

import sys
from collections.abc import Callable

import numpy as np

import marineseg
from marineseg.display.tables import Table, percent
from marineseg.metrics.pixels import confusion, pixel_scores

Pair = tuple[np.ndarray, np.ndarray]


def _middle_rows(image: np.ndarray, mask: np.ndarray) -> Pair:
    spare = round(len(mask) * 7 / 32)
    return image[spare:-spare], mask[spare:-spare]


CHANGES: dict[str, Callable[[np.ndarray, np.ndarray], Pair]] = {
    "As they are": lambda image, mask: (image, mask),
    "At 0.35 brightness": lambda image, mask: ((0.35 * image).astype(image.dtype), mask),
    "The middle 9/16 of the rows": _middle_rows,
}


def main(folder: str) -> None:
    run, predictor = marineseg.Run.open(folder), marineseg.load(folder)
    dataset, roles, rows = run.dataset(), run.config.class_roles, []
    for name, change in CHANGES.items():
        matrix = np.zeros((len(roles.classes),) * 2, np.int64)
        for frame in run.split(dataset)["test"]:
            image, truth = change(dataset.image(frame), dataset.mask(frame))
            matrix += confusion(truth, predictor.predict(image).mask, len(roles.classes))
        obstacles = matrix[roles.ids("object", "static")]
        as_water = obstacles[:, roles.ids("water")].sum() / obstacles.sum()
        rows.append([name, percent(pixel_scores(matrix, roles.classes)["miou"]), percent(as_water)])
    header = ["Test frames", "Mean IoU", "Obstacle pixels called water, %"]
    print(Table(header, rows).formatted("github"))


if __name__ == "__main__":
    main(*sys.argv[1:])
