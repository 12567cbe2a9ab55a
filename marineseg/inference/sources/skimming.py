"""Takes a bounded number of frames, evenly, from any amount of footage."""

import math
from collections.abc import Collection, Iterator, Sequence

from data_tools import InputError
from marineseg.inference.frames import InputFrame, Source
from marineseg.inference.sources.reading import read_frames
from marineseg.inference.sources.video import count_frames, read_video

# This many frames of a video tell about as much as one photograph.
FRAMES_A_PHOTOGRAPH = 10
# A longer video is read only at its key frames, unless they lie farther apart than the second.
LONGEST_DECODED, WIDEST_KEY_GAP = 2000, 600


def skim(
    sources: Sequence[Source],
    most: int,
    failures: list[str],
    only: Collection[tuple[Source, int]] | None = None,
) -> Iterator[InputFrame]:
    """About `most` frames, the same each time. A source that fails is noted, and the rest go on.

    `only` names those to give of them, by their source and index.
    """
    for source in (source for source in sources if not source.is_file):
        raise InputError(f"{source.name} never ends. Record it, and give the file.")
    stills = [source for source in sources if not source.is_timed]
    videos = {source: count_frames(source) for source in sources if source.is_timed}
    worth = len(stills) + sum(frames for frames, _ in videos.values()) / FRAMES_A_PHOTOGRAPH
    step = max(worth / most, 1)
    every = max(math.ceil(FRAMES_A_PHOTOGRAPH * worth / most), 1)
    wanted = set(sources) if only is None else {source for source, _ in only}
    taken = [stills[int(n * step)] for n in range(math.ceil(len(stills) / step))]
    for source in filter(wanted.__contains__, [*taken, *videos]):
        # A stack's pages are spaced as a video's frames are.
        for frame in _spaced(source, every, *videos.get(source, (0, 0)), failures):
            if only is None or (source, frame.index) in only:
                yield frame


def _spaced(
    source: Source, every: int, frames: int, keys: int, failures: list[str]
) -> Iterator[InputFrame]:
    is_long = frames > LONGEST_DECODED and keys * WIDEST_KEY_GAP >= frames
    if not is_long and not (keys * every >= frames > 0):
        yield from read_frames([source], every, (0, 0), failures, lambda: False)
        return
    try:
        yield from read_video(source, key_frames_apart=every)
    except InputError as error:
        failures.append(f"{source.name}: {error}")
