"""Each route to a model, and the peer, on real data sets for a fixed time. Prints Markdown.

python -m benchmarks.real_data SETS [ROW ...] [--keep DIR]

SETS holds the folders mastr, inland, ships and ships-unlabelled. Caches start empty.
"""

import argparse
import json
import tempfile
from dataclasses import dataclass
from pathlib import Path

from benchmarks.timing import Bench, Call

PEER = "peer"
PEER_SIDES = {"mastr": 256, "ships": 320}
# What each row is also scored on, with no labels from it.
ELSEWHERE = {"mastr": ["inland"], "ships": []}
COLUMNS = {"val": "Validation", "test": "Test", "inland": "On inland", "dim": "Dimmed"}


@dataclass(frozen=True)
class Row:
    """`minutes` leaves room for start-up and scoring. With `labels`, the rest is unlabelled."""

    data: str
    minutes: float
    options: str = ""
    labels: int | None = None

    def call(self, sets: Path) -> Call:
        data: Call | str = str(sets / self.data)
        if self.labels or self.options == PEER:
            data = Call("materials:mask_folders", data, self.labels)
        others = [str(sets / name) for name in ELSEWHERE[self.data]]
        if self.options == PEER:
            return Call("peer_training:scored", data, self.minutes, PEER_SIDES[self.data], *others)
        options = self.options.replace("SETS", str(sets))
        return Call("materials:scored", data, self.minutes, options, *others)


ROWS = {
    "ships": Row("ships", 14.4, "--unlabelled SETS/ships-unlabelled"),
    "ships-dinov2": Row("ships", 4, "--model dinov2"),
    "ships-lite": Row("ships", 7.6, "--model ca2hrnet-lite"),
    "ships-ca2hrnet": Row("ships", 6.8, "--model ca2hrnet --set weather=0"),
    "ships-ca2hrnet-taught": Row("ships", 18.3, "--model ca2hrnet --teacher dinov2"),
    "ships-peer": Row("ships", 15, PEER),
    "mastr": Row("mastr", 14.5),
    "mastr-inland": Row("mastr", 9.4, "--unlabelled SETS/inland"),
    "mastr-dinov2": Row("mastr", 4.1, "--model dinov2"),
    "mastr-peer": Row("mastr", 15, PEER),
    "mastr16": Row("mastr", 9.4, labels=16),
    "mastr16-peer": Row("mastr", 10, PEER, labels=16),
}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.real_data", description=__doc__)
    parser.add_argument("sets", type=Path)
    parser.add_argument("rows", nargs="*", help=f"any of: {', '.join(ROWS)}")
    parser.add_argument("--keep", type=Path, help="keep the runs here, and reuse them")
    options = parser.parse_args()
    if unknown := set(options.rows) - set(ROWS):
        parser.error(f"there is no row {unknown.pop()}")
    print(f"| Row | Whole command, min | {' | '.join(COLUMNS.values())} |\n{'| --- ' * 6}|")
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(options.keep or Path(scratch), rounds=0)
        for name in options.rows or ROWS:
            folder = bench.made(ROWS[name].call(options.sets.resolve()))
            scores = json.loads((folder / "scores.json").read_bytes())
            cells = (f"{100 * scores[key]:.2f}" if key in scores else "" for key in COLUMNS)
            print(f"| {name} | {scores['seconds'] / 60:.1f} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
