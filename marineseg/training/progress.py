"""One progress bar for all the stages of a run."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self, TypeVar

from tqdm import tqdm

from marineseg.runtime.errors import Interrupted
from marineseg.runtime.signals import caught_signals

Item = TypeVar("Item")


def new_bar(shown: bool) -> tqdm:
    layout, disable = "{percentage:3.0f}%|{bar}| {desc}", None if shown else True
    return tqdm(desc="starting", total=1.0, bar_format=layout, disable=disable, leave=False)


@dataclass(frozen=True)
class Stage:
    """The stretch of the bar from `start` to `end`."""

    bar: tqdm
    name: str = ""
    start: float = 0.0
    end: float = 1.0

    def part(self, start: float, end: float, name: str | None = None) -> Self:
        name = self.name if name is None else name
        return replace(self, name=name, start=self._place(start), end=self._place(end))

    def named(self, text: str) -> str:
        return f"{self.name}: {text}" if self.name else text

    def show(self, done: float, text: str) -> None:
        self.bar.set_description_str(self.named(text), refresh=False)
        self.bar.update(max(self._place(done) - self.bar.n, 0))

    def within(self, items: Sequence[Item], seconds: float, doing: str) -> Iterator[Item]:
        """The first of `items`, and as many more as the time allows. A signal ends the run."""
        started = time.monotonic()
        with caught_signals() as signals:
            for count, item in enumerate(items, start=1):
                yield item
                spent = (time.monotonic() - started) / max(seconds, 1e-9)
                self.show(max(count / len(items), spent), f"{doing} frame {count}")
                if signals:
                    raise Interrupted(signals[0])
                if spent >= 1:
                    return

    def _place(self, done: float) -> float:
        return self.start + min(done, 1) * (self.end - self.start)
