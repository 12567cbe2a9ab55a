"""Tracks the vessels of simulated videos, and has py-motmetrics score that. Prints Markdown.

python -m benchmarks.tracking MODEL [SEED ...]

MODEL is trained on the simulated scenario 2.
"""

import sys
import tempfile
from pathlib import Path

import marineseg
from benchmarks.timing import Bench, Call
from data_tools.simulate.sequence import simulate_sequence
from marineseg.metrics.boxes import MATCH_IOU
from marineseg.metrics.listing import list_objects

SEEDS = "100", "101", "102"


def tracked(out: str, model: str, apart: bool, *seeds: str) -> None:
    """Writes each video's objects as they are tracked, and as single frames list them."""
    predictor = marineseg.load(model)
    card = predictor.engine.card
    for seed in seeds:
        simulate_sequence(folder := Path(out, seed), int(seed), apart=apart)
        with (folder / "tracks.txt").open("w") as tracks, (folder / "frames.txt").open("w") as own:
            for index, result in enumerate(predictor.stream(folder / "video.mp4"), start=1):
                single = list_objects(result.regions, card.object_threshold, card.class_roles)
                for file, regions in ((tracks, result.listed), (own, single)):
                    for place, region in enumerate(regions):
                        x, y, *size = region.box
                        print(index, region.track or place, x + 1, y + 1, *size, sep=",", file=file)


def main(model: str, *seeds: str) -> None:
    for title, apart in (("Vessels that keep apart", True), ("Vessels that overlap", False)):
        with tempfile.TemporaryDirectory() as scratch:
            tracked(scratch, model, apart, *seeds or SEEDS)
            bench = Bench(Path(scratch, "scores"), 0)
            scores = bench.made(Call("peer_scores:mot", scratch, MATCH_IOU)) / "scores.md"
            print(f"{title}\n\n{scores.read_text()}\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
