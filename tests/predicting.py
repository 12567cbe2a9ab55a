"""`predict` with a stand-in for the model, for tests of what is read and written.

`python -m tests.predicting ARGUMENTS` is the command line with that stand-in.
"""

import json
from pathlib import Path
from unittest import mock

import av
import numpy as np

import marineseg
from marineseg import Prediction
from marineseg.cli import main
from marineseg.engines.engine import Engine
from tests.support import card, scene

FRAMES = [scene(seed)[0] for seed in range(100, 120)]
CARD = card(classes=("water", "ship"), size=(64, 96))


class Level(Prediction):
    """Its overlay is the frame itself, and its one object holds the frame's mean level."""

    @property
    def overlay(self):
        return np.broadcast_to(self.frame, (*self.mask.shape, 3)).astype(np.uint8, order="C")

    @property
    def objects(self):
        return [{"level": float(self.frame.mean())}]


class BrightIsShip(Engine):
    name, run = "stand-in", None

    def __init__(self, card=CARD, result=Level):
        self.card, self.result = card, result

    def predict(self, frame):
        mask = (np.atleast_3d(frame)[..., 0] > 200).view(np.uint8)
        return self.result(frame, mask, np.float32([9 - 9 * mask, 9 * mask]), self.card)


def stand_in(**options):
    def load(*_, camera=None, **__):
        return marineseg.Predictor(BrightIsShip(**options), camera)

    return mock.patch("marineseg.inference.api.load", load)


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
