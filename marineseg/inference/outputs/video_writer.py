"""Encodes the overlay video, with each frame at its own time."""

from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from data_tools.images import resize
from marineseg.inference.outputs.folder import SIGNATURE

TICK = Fraction(1, 90_000)
# MP4 cannot hold a frame for 2**31 ticks, which is under seven hours.
LONGEST_PAUSE = round(3600 / TICK)
# Each half second goes to disk as it is made, and the encoder holds back no frame.
MUXER = {"movflags": "frag_keyframe+empty_moov", "frag_duration": "500000", "flush_packets": "1"}
ENCODER = {"preset": "ultrafast", "tune": "zerolatency", "crf": "23", "g": "60"}


class VideoWriter:
    """H.264 in fragmented MP4, which stays playable up to wherever the program was stopped."""

    def __init__(
        self, path: Path, first: np.ndarray, duration: Fraction, pixel_aspect: Fraction
    ) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._container = av.open(path.absolute(), "w", container_options=MUXER)
        self._container.metadata["comment"] = SIGNATURE
        rate = (1 / duration).limit_denominator(1001) or 1
        self._stream = self._container.add_stream("libx264", rate, ENCODER)
        self._size = first.shape[0], first.shape[1]
        codec = self._stream.codec_context
        # The usual chroma subsampling needs even sides.
        codec.pix_fmt = "yuv444p" if self._size[0] % 2 or self._size[1] % 2 else "yuv420p"
        codec.height, codec.width = self._size
        codec.sample_aspect_ratio = pixel_aspect
        self._stream.time_base = codec.time_base = TICK
        self._ticks = min(round(duration / TICK), LONGEST_PAUSE)
        self._last = -1
        self._skipped = 0

    def write(self, picture: np.ndarray, time: Fraction) -> None:
        if picture.shape[:2] != self._size:
            picture = resize(picture, self._size)
        frame = av.VideoFrame.from_ndarray(picture, "rgb24")
        pause = round(time / TICK) - self._skipped - self._last
        self._skipped += max(pause - LONGEST_PAUSE, 0)
        frame.pts = self._last = self._last + min(max(pause, 1), LONGEST_PAUSE)
        frame.time_base = TICK
        self._mux(frame)

    def close(self) -> None:
        self._mux(None)
        self._container.close()

    def _mux(self, frame: av.VideoFrame | None) -> None:
        for packet in self._stream.encode(frame):
            packet.duration = self._ticks
            self._container.mux(packet)
