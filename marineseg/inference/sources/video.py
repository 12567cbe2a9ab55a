"""Decodes a video file, or one connection to a stream, into upright frames with their times."""

import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.format import Flags
from av.stream import Disposition

from data_tools import InputError
from marineseg.inference.addresses import escaped
from marineseg.inference.frames import InputFrame, Source
from marineseg.inference.sources.timeline import Extent, Timeline
from marineseg.runtime.startup import log

STALL_SECONDS = 10
USUAL_RATE = 25


def read_video(source: Source, key_frames_apart: int = 0) -> Iterator[InputFrame]:
    """Every frame that decodes. Then raises `InputError` if any was damaged or missing.

    With `key_frames_apart`, only key frames at least so many frames apart, which is far faster.
    """
    try:
        container = _open(source)
    except (av.FFmpegError, OSError) as error:
        advice = "Replace it" if source.is_file else "Check the address, login and network"
        raise InputError(f"cannot be read as a video ({error.strerror}). {advice}.") from None
    with container:
        decoder = _Decoder(source, container)
        yield from decoder.key_frames(key_frames_apart) if key_frames_apart else decoder.frames()


def count_frames(source: Source) -> tuple[int, int]:
    """A file's frames and key frames, counted without decoding. Reading it names any fault."""
    frames = keys = 0
    with suppress(av.FFmpegError, OSError, InputError, IndexError), _open(source) as container:
        for packet in _Decoder(source, container).packets():
            frames, keys = frames + 1, keys + packet.is_keyframe
    return frames, keys


def _open(source: Source) -> InputContainer:
    if source.is_file:
        # FFmpeg takes what precedes a colon in a relative path for a protocol.
        return av.open(Path(source.location).absolute())
    # Frames that are read to guess the format and the rate all arrive late, and at once.
    options = {"formatprobesize": "32768", "fpsprobesize": "0"}
    if source.location.startswith("rtsp"):
        # FFmpeg's own time-out, in microseconds, must come before PyAV's, which only aborts.
        options |= {"rtsp_flags": "prefer_tcp", "timeout": str(round(STALL_SECONDS * 1e6 / 2))}
    elif source.location.startswith("http"):
        # This resumes a file where the connection dropped. It leaves live streams alone.
        options |= {"reconnect": "1", "reconnect_delay_max": "3"}
    return av.open(escaped(source.location), container_options=options, timeout=STALL_SECONDS)


def _has_an_end(container: InputContainer, stream: av.VideoStream) -> bool:
    """Whether a URL gives a recording, and not a live stream."""
    name = container.format.name
    if name == "mpjpeg":
        return False
    # A playlist's size says nothing of its video, nor does the length of an MP4's first fragment.
    sized = name not in ("hls", "dash") and (container.size or 0) > 0
    return sized or bool(stream.frames if "mp4" in name else container.duration)


class _Decoder:
    def __init__(self, source: Source, container: InputContainer) -> None:
        self._source, self._container = source, container
        videos = [
            stream
            for stream in container.streams.video
            if stream.codec_context and Disposition.attached_pic not in stream.disposition
        ]
        if not videos:
            raise InputError("holds no video that FFmpeg can decode. Convert it to H.264.")
        self._stream = videos[0]
        self._live = not source.is_file and not _has_an_end(container, self._stream)
        flags = Flags(container.format.flags)
        # FFmpeg makes up times at 25 frames a second for MJPEG and other bare streams.
        unstamped = Flags.no_timestamps in flags or container.format.name.endswith("_pipe")
        self._timed_by_arrival = self._live and unstamped
        broadcast = self._live or Flags.ts_discont in flags
        # These are cut from a running stream, so what precedes the first key frame is no damage.
        self._may_start_anywhere = broadcast or unstamped
        self._timeline = Timeline(may_leap=broadcast)
        self._extent = Extent(container, self._stream)
        self._usual_duration = Fraction(1) / (self._stream.guessed_rate or USUAL_RATE)
        self._tick = self._stream.time_base or Fraction(0)
        self._rotation: int | None = None
        self._count = 0
        self._damaged_at: Fraction | None = None

    def packets(self) -> Iterator[av.Packet]:
        return (packet for packet in self._container.demux(self._stream) if packet.size)

    def key_frames(self, apart: int) -> Iterator[InputFrame]:
        due = 0
        try:
            for index, packet in enumerate(self.packets()):
                if packet.is_keyframe and index >= due:
                    self._count, due = index, index + apart
                    yield from [*self._decode(packet), *self._decode(None)][:1]
                    self._stream.codec_context.flush_buffers()
        except (av.FFmpegError, OSError, IndexError):
            self._note_damage()
        if self._damaged_at is not None:
            raise InputError("is damaged in places. Copy it again from the original.")

    def frames(self) -> Iterator[InputFrame]:
        cause = ""
        try:
            for packet in self._container.demux():
                self._extent.add(packet)
                if packet.stream is self._stream:
                    yield from self._decode(packet)
        except (av.FFmpegError, OSError) as error:
            cause = f"; {error.strerror}"
            yield from self._decode(None)
        except IndexError:
            # PyAV's last step fails, after the last packet, if a new track began in mid-file.
            yield from self._decode(None)
        if not (self._count or self._source.is_file):
            # An MP4 with its index last needs a server that lets FFmpeg seek.
            advice = "Check the camera and firewall" if self._live else "Download it first"
            raise InputError(f"connects but gives no frames{cause}. {advice}.")
        if self._live:
            raise InputError(f"stopped sending after {self._count} frames{cause}.")
        # With no stated size, FFmpeg reports an error even at the true end of a download.
        broke = cause and (self._source.is_file or (self._container.size or 0) > 0)
        if broke or not self._count or self._extent.falls_short():
            raise InputError(
                f"is cut off after {self._count} frames ({float(self._timeline.end):.1f} s{cause})."
                " Copy it again from the original."
            )
        if self._damaged_at is not None:
            raise InputError(
                f"is damaged, first at {float(self._damaged_at):.2f} s, so frames there are "
                f"missing or spoilt. {self._count} were read. Copy it again from the original."
            )
        # FFmpeg steps over damage to the container itself with no error. Only the times show it.
        if (hole := self._timeline.first_hole) is not None:
            log.warning(
                "%s lacks frames, first at %.2f s: it is damaged there, or none were recorded",
                self._source.name,
                hole,
            )

    def _decode(self, packet: av.Packet | None) -> Iterator[InputFrame]:
        try:
            decoded = self._stream.decode(packet)
        except av.EOFError:
            return
        except av.FFmpegError:
            if self._count or not self._may_start_anywhere:
                self._note_damage()
                if packet is not None and packet.pts is not None:
                    self._timeline.start_at(packet.pts * self._tick)
            return
        for frame in decoded:
            if frame.is_corrupt:
                self._note_damage()
            yield self._convert(frame)
            self._count += 1

    def _note_damage(self) -> None:
        if self._damaged_at is None:
            self._damaged_at = self._timeline.end
            if self._live:
                log.warning("%s is sending damaged frames", self._source.name)

    def _convert(self, frame: av.VideoFrame) -> InputFrame:
        # AVI stores only decoding times, which rise in the order that frames come out.
        ticks = frame.dts if self._container.format.name == "avi" else frame.pts
        stamp = None if ticks is None else ticks * self._tick
        if self._timed_by_arrival:
            stamp = Fraction(time.monotonic_ns() // 1000, 1_000_000)
        duration = frame.duration * self._tick or self._usual_duration
        if frame.rotation != self._rotation:
            self._rotation, self._orientation = frame.rotation, _orientation(frame)
        transposed, down, across = self._orientation
        thermal = frame.format.name.startswith("gray1")
        pixels = frame.to_ndarray(format="gray16le" if thermal else "rgb24")
        aspect = Fraction(1) * (self._stream.sample_aspect_ratio or 1)
        return InputFrame(
            self._source,
            (pixels.swapaxes(0, 1) if transposed else pixels)[::down, ::across],
            self._count,
            self._timeline.place(stamp, duration),
            duration,
            1 / aspect if transposed else aspect,
            datetime.now(UTC) if self._live else None,
        )


def _orientation(frame: av.VideoFrame) -> tuple[bool, int, int]:
    """Whether to swap the axes, and then the step down and across. -1 is a flip.

    `frame.rotation` alone cannot tell a mirror from a half turn.
    """
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return False, 1, 1
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    transposed = abs(b) > abs(a)
    down, across = (b, c) if transposed else (d, a)
    return transposed, -1 if down < 0 else 1, -1 if across < 0 else 1
