"""The inputs of `predict`, as one sequence of frames."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from data_tools import InputError
from data_tools.images import Size, read_image
from marineseg.inference.frames import InputFrame, Source
from marineseg.inference.sources.live import read_camera, reconnecting
from marineseg.inference.sources.stacks import read_pages
from marineseg.inference.sources.video import read_video


def read_frames(
    sources: Sequence[Source],
    every: int,
    working_size: Size,
    failures: list[str],
    stopped: Callable[[], bool],
) -> Iterator[InputFrame]:
    """Every `every`th frame of each source. One that fails is noted, and the rest go on."""
    for source in sources:
        try:
            for frame in _frames(source, working_size, stopped):
                if frame.index % every == 0 or frame.gap is not None:
                    yield replace(frame, duration=frame.duration and frame.duration * every)
        except InputError as error:
            failures.append(f"{source.name}: {error}")


def _frames(
    source: Source, working_size: Size, stopped: Callable[[], bool]
) -> Iterator[InputFrame]:
    path = Path(source.location)
    match source.kind:
        case "image":
            yield InputFrame(source, read_image(path))
        case "stack":
            for index, pixels in enumerate(read_pages(path)):
                yield InputFrame(source, pixels, index)
        case "video":
            yield from read_video(source)
        case "stream":
            yield from reconnecting(lambda: read_video(source), stopped)
        case "camera":
            yield from reconnecting(lambda: read_camera(source, working_size), stopped)
