"""Runs one stage of a pipeline in its own thread, so that stages overlap."""

import threading
from collections import deque
from collections.abc import Generator, Iterable
from typing import TypeVar

Item = TypeVar("Item")

DEPTH = 2
# A stage stuck in a read of a silent stream is left behind after this long.
JOIN_SECONDS = 10


def in_background(items: Iterable[Item], live: bool = False) -> Generator[Item, None, None]:
    """Yields `items`, made a little ahead by another thread, and then raises what it raised.

    That thread waits for the reader, so memory stays flat. If `live`, it never waits: the
    reader gets the newest item, and older ones are dropped.
    """
    ready: deque[Item] = deque(maxlen=1 if live else DEPTH)
    changed = threading.Condition()
    ended: list[BaseException | None] = []

    def produce() -> None:
        outcome = None
        try:
            for item in items:
                with changed:
                    changed.wait_for(lambda: live or len(ready) < DEPTH or ended)
                    if ended:
                        break
                    ready.append(item)
                    changed.notify_all()
        except BaseException as error:
            outcome = error
        with changed:
            ended.append(outcome)
            changed.notify_all()

    thread = threading.Thread(target=produce, daemon=True)
    thread.start()
    try:
        while True:
            with changed:
                changed.wait_for(lambda: ready or ended)
                if not ready:
                    break
                item = ready.popleft()
                changed.notify_all()
            yield item
        if ended[0]:
            raise ended[0]
    finally:
        with changed:
            ended.append(None)
            changed.notify_all()
        thread.join(JOIN_SECONDS)
