"""`predict` with a stand-in for the model, for tests of what is read and written.

`python -m tests.predicting ARGUMENTS` is the command line with that stand-in.
"""

import json
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import av
import numpy as np

import marineseg
from marineseg.cli import main
from tests.support import card, scene

FRAMES = [scene(seed)[0] for seed in range(100, 120)]
CARD = card(classes=("water", "ship"), size=(64, 96))


class BrightIsShip:
    """Its overlay is the frame itself, and its one object holds the frame's mean level."""

    engine = SimpleNamespace(name="stand-in", card=CARD)

    def predict(self, frame, tta=False):
        overlay = np.broadcast_to(frame, (*frame.shape[:2], 3)).astype(np.uint8, order="C")
        return SimpleNamespace(
            mask=(overlay[..., 0] > 200).view(np.uint8),
            overlay=overlay,
            objects=[{"level": float(frame.mean())}],
            uncertainty=0.1,
            card=CARD,
        )


def stand_in():
    return mock.patch("marineseg.inference.api.load", lambda *_, **__: BrightIsShip())


def predict(inputs, out="out", **options):
    with stand_in():
        return marineseg.predict("model", inputs, out, **options)


def lines(folder="out"):
    return [json.loads(line) for line in Path(folder, "objects.jsonl").read_text().splitlines()]


def times(video):
    with av.open(Path(video).absolute()) as container:
        return [frame.time for frame in container.decode(video=0)]


if __name__ == "__main__":
    with stand_in():
        main()
