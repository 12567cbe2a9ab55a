"""Runs one stage of a pipeline in its own thread, so that stages overlap."""

import itertools
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# A stage that is stuck is left behind after this long.
JOIN_SECONDS = 10
POLL_SECONDS = 0.2


def prefetch(
    items: Iterable[Item],
    droppable: Callable[[Item], bool] = lambda _: False,
    stopped: Callable[[], bool] = lambda: False,
    depth: int = 2,
) -> Generator[Item, None, None]:
    """Yields `items`, made a little ahead by another thread, and then raises what it raised.

    That thread waits for the reader, so memory stays flat. It does not wait behind a `droppable`
    item, which a newer one replaces. Once `stopped`, this ends even if that thread is blocked.
    """
    ready: deque[Item] = deque()
    changed = threading.Condition()
    ended: list[BaseException | None] = []

    def produce() -> None:
        outcome = None
        try:
            for item in items:
                with changed:
                    if ready and droppable(ready[-1]):
                        ready.pop()
                    changed.wait_for(lambda: len(ready) < depth or ended)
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
                # A signal handler cannot notify, so `stopped` is polled.
                while not (ready or ended or stopped()):
                    changed.wait(POLL_SECONDS)
                if stopped():
                    return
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
        thread.join(POLL_SECONDS if stopped() else JOIN_SECONDS)


def map_ahead(
    function: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> Generator[Result, None, None]:
    """The results in order, a few ahead. The first is made alone, as it may set things up."""
    if threads == 1:
        yield from prefetch(map(function, items))
        return
    remaining = iter(items)
    yield from map(function, itertools.islice(remaining, 1))
    with ThreadPoolExecutor(threads) as pool:
        started = (pool.submit(function, item) for item in remaining)
        with closing(prefetch(started, depth=threads)) as futures:
            yield from (future.result() for future in futures)
