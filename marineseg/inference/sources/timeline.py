"""A video's clock: when each frame is shown, and whether the last one came too soon."""

from fractions import Fraction

import av
from av.container import InputContainer
from av.format import Flags

# As in the ffmpeg command, a longer step forward is a new clock and not a pause.
LEAP_SECONDS = 10
# A step this many times the one before has room for another frame.
HOLE_STEPS = Fraction(7, 4)
# Containers that do not count their frames state their length only roughly.
LENGTH_TOLERANCE_SECONDS = 0.5


class Timeline:
    """Turns time stamps into times that start at 0 and rise, though the clock starts again."""

    def __init__(self, may_leap: bool) -> None:
        self.end = Fraction(0)
        self.first_hole: Fraction | None = None
        self._may_leap = may_leap
        self._last: Fraction | None = None
        self._step = Fraction(0)
        self._offset: Fraction | None = None

    def start_at(self, stamp: Fraction) -> None:
        """Makes `stamp` time 0, though it has no frame, unless the clock has started."""
        if self._offset is None:
            self._offset = -stamp

    def place(self, stamp: Fraction | None, duration: Fraction) -> Fraction:
        time = self.end
        if stamp is not None:
            if self._offset is None or self._is_new_clock(stamp + self._offset):
                # The last step is surer than a frame's duration, which FFmpeg often guesses.
                self._offset = (self._last + self._step if self._last else self.end) - stamp
            time = stamp + self._offset
        step = time - (self._last or 0)
        usual = self._step or duration
        if self._last is not None and self.first_hole is None and step > HOLE_STEPS * usual:
            self.first_hole = self._last + usual
        self._step = step
        self._last, self.end = time, time + duration
        return time

    def _is_new_clock(self, time: Fraction) -> bool:
        went_back = self._last is not None and time < self._last
        return went_back or (self._may_leap and time > self.end + LEAP_SECONDS)


class Extent:
    """How far the packets that were read reach, against how far the container says they do."""

    def __init__(self, container: InputContainer, stream: av.VideoStream) -> None:
        self._container, self._stream = container, stream
        self._video_packets = 0
        self._ends: dict[int, int] = {}

    def add(self, packet: av.Packet) -> None:
        index = packet.stream_index
        self._video_packets += index == self._stream.index and packet.size > 0
        if (stamp := packet.dts if packet.pts is None else packet.pts) is not None:
            end = stamp + (packet.duration or 0)
            self._ends[index] = max(end, self._ends.get(index, end))

    def falls_short(self) -> bool:
        container, stream = self._container, self._stream
        end = self._ends.get(stream.index, 0)
        if stream.frames and "mp4" in container.format.name:
            # An edit list may leave out the last packets, but then the stated length does too.
            stated = (stream.start_time or 0) + (stream.duration or 0)
            return self._video_packets < stream.frames and end < stated
        if stream.frames and container.format.name == "avi":
            # AVI counts ticks as frames, though it stores nothing for some of them.
            return end + 2 * end / max(self._video_packets, 1) < stream.frames
        if Flags(container.format.flags) & (Flags.ts_discont | Flags.no_timestamps):
            return False  # These state no length: FFmpeg only guesses it.
        # Sound may rightly outlast the picture, so every track counts.
        reached = max(
            (end * (container.streams[i].time_base or 0) for i, end in self._ends.items()),
            default=0,
        )
        return reached < (container.duration or 0) / av.time_base - LENGTH_TOLERANCE_SECONDS
