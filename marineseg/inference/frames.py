"""An input of `predict`, and a frame of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from fractions import Fraction
from typing import Literal

import numpy as np

from data_tools import InputError
from marineseg.inference.addresses import public_name

Kind = Literal["image", "stack", "video", "stream", "camera"]


@dataclass(frozen=True)
class Source:
    """A stack is an image file of many pages.

    `stem` names the files of its frames, `video_stem` its overlay video, and `label` its lines
    in objects.jsonl. The ledger settles all three.
    """

    kind: Kind
    location: str
    stem: str
    video_stem: str = ""
    label: str = ""

    @property
    def is_file(self) -> bool:
        return self.kind not in ("stream", "camera")

    @property
    def is_timed(self) -> bool:
        return self.kind not in ("image", "stack")

    @property
    def name(self) -> str:
        """The location, less the password or token that a stream's address may hold."""
        return public_name(self.location) if self.kind == "stream" else self.location

    def frame_stem(self, index: int) -> str:
        return self.stem if self.kind == "image" else f"{self.stem}_{index:06d}"


@dataclass(frozen=True, eq=False)
class InputFrame:
    """One upright frame. Times are in seconds, and a still image has no `time` or `duration`.

    Only a live frame has `received`. The first one after a break has the break's length as `gap`.
    """

    source: Source
    pixels: np.ndarray
    index: int = 0
    time: Fraction | None = None
    duration: Fraction | None = None
    pixel_aspect: Fraction = Fraction(1)
    received: datetime | None = None
    gap: Fraction | None = None

    @property
    def stem(self) -> str:
        return self.source.frame_stem(self.index)

    @property
    def live(self) -> bool:
        return self.received is not None


def refuse_unread(failures: Sequence[str]) -> None:
    if failures:
        raise InputError("\n  ".join(["Some inputs were not read whole:", *failures]))
