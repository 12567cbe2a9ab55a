"""Reads and writes video with each frame's own time."""

from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from data_tools import InputError
from data_tools.images import resize

STREAM_TIMEOUT_SECONDS = 10
USUAL_RATE = 25
TICK = Fraction(1, 90_000)
# Containers state their length only roughly.
LENGTH_TOLERANCE_SECONDS = 0.5


def read_video(location: str) -> Iterator[tuple[np.ndarray, Fraction, Fraction]]:
    """Upright frames with their time and duration. Raises `InputError` where the video breaks."""
    count, end = 0, Fraction(0)
    try:
        with av.open(location, timeout=STREAM_TIMEOUT_SECONDS) as container:
            if not container.streams.video:
                raise InputError("holds no video.")
            stream = container.streams.video[0]
            usual = 1 / Fraction(stream.guessed_rate or USUAL_RATE)
            start, packets = None, 0
            for packet in container.demux(stream):
                packets += packet.size > 0
                for frame in packet.decode():
                    tick = frame.time_base or TICK
                    stamp = end if frame.pts is None else frame.pts * tick
                    start = stamp if start is None else start
                    duration = frame.duration * tick or usual
                    yield _pixels(frame), stamp - start, duration
                    count, end = count + 1, stamp - start + duration
            if not count or ("://" not in location and _ends_early(container, packets, end)):
                raise InputError(f"is cut off after {count} frames ({float(end):.1f} s).")
    except (av.FFmpegError, OSError) as error:
        where = f"is cut off after {count} frames" if count else "cannot be read as a video"
        raise InputError(f"{where} ({error.strerror}).") from None


def _ends_early(container: av.container.InputContainer, packets: int, end: Fraction) -> bool:
    stream = container.streams.video[0]
    if stream.frames and "mp4" in container.format.name:
        return packets < stream.frames
    if stream.frames:
        return end < (stream.frames - 1) / Fraction(stream.average_rate or USUAL_RATE)
    # With sound, the container may rightly outlast the picture.
    stated = (container.duration or 0) / av.time_base if len(container.streams) == 1 else 0
    return end < stated - LENGTH_TOLERANCE_SECONDS


def _pixels(frame: av.VideoFrame) -> np.ndarray:
    thermal = frame.format.name.startswith("gray1")
    pixels = frame.to_ndarray(format="gray16le" if thermal else "rgb24")
    return np.rot90(pixels, round(frame.rotation / 90))


class VideoWriter:
    """H.264 in fragmented MP4, which stays playable up to wherever the program was stopped."""

    def __init__(self, path: Path, first: np.ndarray, duration: Fraction) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._container = av.open(path, "w", options={"movflags": "frag_keyframe+empty_moov"})
        options = {"preset": "ultrafast", "crf": "23", "g": "60"}
        self._stream = self._container.add_stream(
            "libx264", (1 / duration).limit_denominator(1001), options
        )
        self._size = first.shape[0], first.shape[1]
        # The usual chroma subsampling needs even sides.
        self._stream.pix_fmt = "yuv444p" if self._size[0] % 2 or self._size[1] % 2 else "yuv420p"
        self._stream.height, self._stream.width = self._size
        self._stream.time_base = self._stream.codec_context.time_base = TICK
        self._ticks = round(duration / TICK)
        self._last = -1

    def write(self, picture: np.ndarray, time: Fraction) -> None:
        if picture.shape[:2] != self._size:
            picture = resize(picture, self._size)
        frame = av.VideoFrame.from_ndarray(picture, "rgb24")
        frame.pts = self._last = max(round(time / TICK), self._last + 1)
        frame.time_base = TICK
        self._mux(frame)

    def close(self) -> None:
        self._mux(None)
        self._container.close()

    def _mux(self, frame: av.VideoFrame | None) -> None:
        for packet in self._stream.encode(frame):
            packet.duration = self._ticks
            self._container.mux(packet)
