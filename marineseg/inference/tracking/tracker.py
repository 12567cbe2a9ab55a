"""Matches objects to tracks by distance, since the boxes of a far ship seldom overlap."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from marineseg.inference.tracking.camera_motion import CameraMotion
from marineseg.metrics.objects import Region
from marineseg.metrics.pairing import best_pairs

# A small object is listed once it has been seen so often and for so long. Glitter does not last.
CONFIRMING_SIGHTINGS, CONFIRMING_SECONDS = 3, 0.15
# Between frames that are farther apart, waiting for another would hide an obstacle for too long.
LONGEST_WAIT = 0.21
# How long a listed track outlives its last sighting, before and after it is confirmed.
TENTATIVE_SECONDS, CONFIRMED_SECONDS = 0.25, 3.0
# How far an object may be from its expected place, besides half of its own size: in frame widths,
# at least in pixels, and more for each second unseen.
REACH, LEAST_REACH, REACH_A_SECOND = 0.005, 6, 0.01
MOST_GROWTH = 3.0
VELOCITY_SECONDS = 1.0


def _confirms(sightings: int, seconds: float) -> bool:
    return sightings >= CONFIRMING_SIGHTINGS and seconds >= CONFIRMING_SECONDS


@dataclass
class _Track:
    """`centre` is where it is expected, and `velocity` is in pixels a second."""

    centre: np.ndarray
    size: np.ndarray
    first_seen: float
    last_seen: float
    velocity: np.ndarray = field(default_factory=lambda: np.zeros(2))
    sightings: int = 1
    number: int | None = None

    @property
    def is_confirmed(self) -> bool:
        return _confirms(self.sightings, self.last_seen - self.first_seen)

    def is_alive(self, time: float) -> bool:
        patience = CONFIRMED_SECONDS if self.is_confirmed else TENTATIVE_SECONDS
        # Until it is listed, it must be seen in every frame.
        return bool(self.number) and time - self.last_seen <= patience

    def see(self, centre: np.ndarray, size: np.ndarray, time: float) -> None:
        # A box that grew has moved its centre by that alone.
        surprise = centre - self.centre
        moved = np.sign(surprise) * np.maximum(np.abs(surprise) - np.abs(size - self.size) / 2, 0)
        remembered = np.clip(time - self.first_seen, CONFIRMING_SECONDS, VELOCITY_SECONDS)
        self.velocity += moved / max(remembered, time - self.last_seen)
        self.centre, self.size, self.last_seen = centre, size, time
        self.sightings += 1


class Tracker:
    """Follows one video."""

    def __init__(self) -> None:
        self._tracks: list[_Track] = []
        self._numbers = itertools.count(1)
        self._camera = CameraMotion()
        self._time = -np.inf
        # Of the latest run of frames that are close together.
        self._run_start, self._run_frames = 0.0, 0

    def update(self, frame: np.ndarray, time: float, regions: Sequence[Region]) -> list[Region]:
        """The `regions` with their tracks, less small ones that have only just appeared."""
        self._advance(frame, time)
        shore = [region for region in regions if region.is_shore]
        objects = [region for region in regions if not region.is_shore]
        boxes = np.array([region.box for region in objects], float).reshape(-1, 4)
        centres, sizes = boxes[:, :2] + boxes[:, 2:] / 2, boxes[:, 2:]
        matches = self._match(centres, sizes, frame.shape[1])
        listed, can_wait = [], _confirms(self._run_frames, time - self._run_start)
        for index, region in enumerate(objects):
            if track := matches.get(index):
                track.see(centres[index], sizes[index], time)
            else:
                self._tracks.append(track := _Track(centres[index], sizes[index], time, time))
            if track.is_confirmed or not (region.is_small and can_wait):
                track.number = track.number or next(self._numbers)
                listed.append(replace(region, track=track.number))
        return [*listed, *shore]

    def _advance(self, frame: np.ndarray, time: float) -> None:
        self._tracks = [
            track for track in self._tracks if track.is_alive(time) or track.last_seen == self._time
        ]
        elapsed, self._time = time - self._time, time
        if elapsed > LONGEST_WAIT:
            self._run_start, self._run_frames = time, 0
        self._run_frames += 1
        motion = self._camera.since_last(frame)
        for track in self._tracks:
            track.centre = motion @ (*track.centre, 1) + elapsed * track.velocity

    def _match(self, centres: np.ndarray, sizes: np.ndarray, width: int) -> dict[int, _Track]:
        """The track of each object that has one, by the object's index."""
        if not (tracks := self._tracks):
            return {}
        expected, known = np.array([(track.centre, track.size) for track in tracks]).swapaxes(0, 1)
        unseen = np.minimum([self._time - track.last_seen for track in tracks], CONFIRMED_SECONDS)
        slack = max(REACH * width, LEAST_REACH) + REACH_A_SECOND * width * unseen
        reach = slack[:, None] + np.maximum(sizes[:, None], known) / 2
        distance = np.linalg.norm((centres[:, None] - expected) / reach, axis=-1)
        growth = np.abs(np.log((sizes[:, :1] + LEAST_REACH) / (known[:, 0] + LEAST_REACH)))
        # An old track has the first claim, or a speck beside its ship would take the ship over.
        costs = distance + growth + [not track.is_confirmed for track in tracks] + unseen / 10
        pairs = best_pairs(-costs, (distance <= 1) & (growth <= np.log(MOST_GROWTH)))
        return {own: tracks[other] for own, other in pairs.items()}
