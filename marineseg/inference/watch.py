"""Keeps watch over a sequence of frames: adds what only earlier frames can tell."""

import threading
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import replace
from typing import TYPE_CHECKING

from marineseg.engines.prediction import Prediction
from marineseg.inference.frames import InputFrame, Source
from marineseg.inference.sources.reading import read_frames
from marineseg.inference.tracking.tracker import Tracker
from marineseg.metrics.health import FreezeDetector
from marineseg.runtime.prefetching import map_ahead, prefetch

if TYPE_CHECKING:
    from marineseg.inference.predictor import Predictor


class Watch:
    """Follows one video or live source. With no `tracks`, only its health."""

    def __init__(self, tracks: bool) -> None:
        self._tracker = Tracker() if tracks else None
        self._freezes = FreezeDetector()

    def see(self, prediction: Prediction, time: float) -> Prediction:
        frame, health = prediction.frame, prediction.health
        if self._freezes.is_frozen(frame, time) and health != "blind":
            health = "frozen"
        tracked = self._tracker.update(frame, time, prediction.listed) if self._tracker else None
        return replace(prediction, health=health, time=time, tracked=tracked)


def results(
    predictor: "Predictor",
    sources: Sequence[Source],
    every: int,
    failures: list[str],
    signals: Sequence[int] = (),
    tracks: bool = True,
    tta: bool = False,
) -> Generator[tuple[InputFrame, Prediction], None, None]:
    """Each frame with its prediction, until the sources end or a signal comes."""
    closed = threading.Event()

    def stopped() -> bool:
        return bool(signals) or closed.is_set()

    frames = prefetch(
        read_frames(sources, every, predictor.engine.card.size, failures, stopped),
        droppable=lambda frame: frame.live and frame.gap is None,
        stopped=stopped,
    )
    if sources[0].is_file and (len(sources) > 1 or sources[0].kind != "image"):
        predictor = predictor.for_throughput()
    predicted = map_ahead(
        lambda frame: (frame, predictor.predict(frame.pixels, tta)),
        frames,
        predictor.engine.streams,
    )
    source, live, watch = sources[0], not sources[0].is_file, None
    with closing(predicted):
        try:
            for frame, prediction in predicted:
                if frame.time is not None:
                    watch = watch if watch and frame.source == source else Watch(tracks)
                    prediction = watch.see(prediction, float(frame.time))
                source, live = frame.source, frame.live
                yield frame, prediction
        finally:
            closed.set()
    # A signal is how a live source ends, but it leaves a recording unfinished.
    if signals and not live:
        failures.append(f"{source.name}: stopped on request, before any later input.")
