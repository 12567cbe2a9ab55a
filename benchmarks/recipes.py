"""Compares settings on the validation frames of several data sets. Prints Markdown.

python -m benchmarks.recipes MODEL --data DATA ... --set KEY=VALUE ... --try "KEY=VALUE ..." ...
"""

import argparse
import tempfile
from pathlib import Path
from typing import Any

import marineseg
from marineseg.cli.options import parse_pairs
from marineseg.display.tables import Table, percent


def validation_score(model: str, data: str, changes: list[str], pretrained: bool) -> float:
    settings: dict[str, Any] = parse_pairs(changes, "KEY=VALUE")
    with tempfile.TemporaryDirectory() as scratch:
        run = marineseg.train(
            model, data, out=Path(scratch, "run"), pretrained=pretrained, **settings
        )
        return max(point["val_score"] for point in run.history)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.recipes", description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--pretrained", action="store_true")
    parser.add_argument("--data", nargs="+", required=True)
    parser.add_argument("--set", nargs="*", default=[], help="settings of every row")
    parser.add_argument("--try", nargs="*", default=[], dest="trials", help="one row each")
    options = parser.parse_args()
    rows = []
    for trial in ["", *options.trials]:
        changes = [*options.set, *trial.split()]
        scores = (
            validation_score(options.model, data, changes, options.pretrained)
            for data in options.data
        )
        rows.append([trial or "default", *map(percent, scores)])
    header = ["Settings", *(Path(data).name for data in options.data)]
    print(Table(header, rows).formatted("github"))


if __name__ == "__main__":
    main()
