"""Cameras, and live sources that are followed through their breaks."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import UTC, datetime
from fractions import Fraction

import cv2

from data_tools import InputError
from data_tools.images import Size
from marineseg.inference.frames import InputFrame, Source
from marineseg.runtime.startup import log

RETRY_SECONDS = 1.0
# The sizes that most cameras offer. Asked for another, a driver picks the nearest, even if smaller.
CAMERA_SIZES = ((480, 640), (720, 1280), (1080, 1920), (1440, 2560), (2160, 3840))


def reconnecting(
    connect: Callable[[], Iterator[InputFrame]], stopped: Callable[[], bool]
) -> Iterator[InputFrame]:
    """The frames of one connection after another, on one count and one clock.

    A source that has given no live frame is not tried again: it is a recording, or a mistake.
    """
    last: InputFrame | None = None
    last_arrival = 0.0
    while not stopped():
        start: tuple[int, Fraction] | None = None
        try:
            for frame in connect():
                gap = None
                if start is None and last is not None:
                    gap = Fraction(round(1000 * (time.monotonic() - last_arrival)), 1000)
                    start = last.index + 1, (last.time or 0) + gap
                    log.info("%s is back after %.1f s", frame.source.name, gap)
                index, offset = start = start or (0, Fraction(0))
                last_arrival = time.monotonic()
                last = replace(
                    frame, index=index + frame.index, time=offset + (frame.time or 0), gap=gap
                )
                yield last
            if last is None or not last.live:
                return
        except InputError as error:
            if last is None or not last.live:
                raise
            if start is not None and not stopped():
                log.warning("%s %s Reconnecting until stopped.", last.source.name, error)
        time.sleep(RETRY_SECONDS)


def read_camera(source: Source, working_size: Size) -> Iterator[InputFrame]:
    """Frames that are no smaller than the model's working size, if the camera has such a mode."""
    device = source.location
    camera = cv2.VideoCapture(int(device)) if device.isdecimal() else cv2.VideoCapture(device)
    rows, columns = working_size
    height, width = next(
        (size for size in CAMERA_SIZES if size[0] >= rows and size[1] >= columns), CAMERA_SIZES[-1]
    )
    try:
        if (height, width) != CAMERA_SIZES[0]:
            # USB 2 carries only a few uncompressed frames a second at the larger sizes.
            camera.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))
        camera.set(cv2.CAP_PROP_FRAME_WIDTH, width)
        camera.set(cv2.CAP_PROP_FRAME_HEIGHT, height)
        duration = Fraction(1, max(round(camera.get(cv2.CAP_PROP_FPS)), 1))
        index, started = 0, None
        while (grabbed := camera.read())[0]:
            now = Fraction(round(1000 * time.monotonic()), 1000)
            started = started or now
            pixels = cv2.cvtColor(grabbed[1], cv2.COLOR_BGR2RGB)
            yield InputFrame(
                source, pixels, index, now - started, duration, received=datetime.now(UTC)
            )
            index += 1
    finally:
        camera.release()
    raise InputError("gives no frames. Check that the camera is connected and not in use.")
