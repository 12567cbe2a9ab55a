"""Trains by the default route on a YOLO set's polygons reduced to boxes.

python -m benchmarks.boxes DATA SPLIT [KEY=VALUE ...]

It is scored against the polygons. `model=NAME` and `teacher=dinov2` are settings too.
"""

import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

import marineseg
from marineseg.cli.options import parse_pairs
from marineseg.display.tables import percent


def reduce_to_boxes(file: Path) -> None:
    lines = []
    for number, *coordinates in map(str.split, filter(str.strip, file.read_text().splitlines())):
        points = np.array(coordinates, float).reshape(-1, 2)
        low, high = points.min(axis=0), points.max(axis=0)
        lines.append(" ".join(map(str, [number, *(low + high) / 2, *(high - low)])))
    file.write_text("\n".join(lines))


def main(data: str, split: str, *changes: str) -> None:
    settings: dict[str, Any] = parse_pairs(changes, "KEY=VALUE")
    with tempfile.TemporaryDirectory() as scratch:
        boxes = shutil.copytree(data, Path(scratch, "boxes"), copy_function=shutil.copyfile)
        for file in boxes.rglob("labels/**/*.txt"):
            reduce_to_boxes(file)
        run = marineseg.train(data=boxes, out=Path(scratch, "run"), **settings)
        metrics = marineseg.evaluate(run, data, split=split, out=Path(scratch, "scores"))
    for name in (name for name, role in metrics["roles"].items() if role == "object"):
        scores = (f"{key} {percent(metrics[key][name])}" for key in ("iou", "precision", "recall"))
        print(f"{name}, {split}: {', '.join(scores)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
