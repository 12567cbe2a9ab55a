"""What `predict` writes: masks, overlays, the list of objects and the overlay video."""

from fractions import Fraction
from pathlib import Path
from typing import Any

from data_tools.formats.masks.files import write_mask
from marineseg.display.pictures import jpeg
from marineseg.engines.prediction import Prediction
from marineseg.inference.frames import InputFrame, Source
from marineseg.inference.outputs.folder import SIGNATURE, OutputFolder
from marineseg.inference.outputs.video_writer import VideoWriter

# OpenCV encodes faster than Pillow but writes no comment, so one goes in after its JFIF header.
JFIF_BYTES = 20
JPEG_COMMENT = b"\xff\xfe" + (len(SIGNATURE) + 2).to_bytes(2) + SIGNATURE.encode()
# The outputs of a live source go on in a new file at these limits.
MOST_LIVE_BYTES, MOST_LIVE_SECONDS = 10**8, 3600


class Writer:
    def __init__(self, folder: OutputFolder) -> None:
        self.folder = folder

    def write(self, frame: InputFrame, prediction: Prediction) -> None:
        raise NotImplementedError

    def close(self) -> None:
        """Finishes whatever is open."""


class Masks(Writer):
    def write(self, frame: InputFrame, prediction: Prediction) -> None:
        write_mask(self.folder.file("masks", frame.stem), prediction.mask, prediction.card.colours)


class Overlays(Writer):
    def write(self, frame: InputFrame, prediction: Prediction) -> None:
        path = self.folder.file("overlays", frame.stem)
        path.parent.mkdir(parents=True, exist_ok=True)
        content = jpeg(prediction.overlay)
        path.write_bytes(b"".join([content[:JFIF_BYTES], JPEG_COMMENT, content[JFIF_BYTES:]]))


class Objects(Writer):
    """A line at a time, so that another program can follow a live source."""

    def write(self, frame: InputFrame, prediction: Prediction) -> None:
        source = frame.source
        line: dict[str, Any] = {
            "source": source.label,
            "frame": frame.index,
            "time": None if frame.time is None else float(frame.time),
            "health": prediction.health,
            "objects": prediction.objects,
        }
        if prediction.shore:
            line["shore"] = prediction.shore
        if (stem := source.video_stem or source.stem) != Path(source.label).stem:
            line["stem"] = stem
        if frame.received is not None:
            line["wall_time"] = frame.received.isoformat(timespec="milliseconds")
        if frame.gap is not None:
            line["gap"] = float(frame.gap)
        if prediction.card.simulated:
            line["trained_on_simulated"] = True
        if prediction.water_edge is not None:
            line["water_edge"] = prediction.water_edge.tolist()
        self.folder.append_line(line, MOST_LIVE_BYTES if frame.live else None)


class Videos(Writer):
    _source: Source | None = None
    _video: VideoWriter
    _part, _start = 0, Fraction(0)

    def write(self, frame: InputFrame, prediction: Prediction) -> None:
        if frame.time is None or frame.duration is None:
            return
        is_new = frame.source != self._source
        if is_new or (frame.live and frame.time - self._start >= MOST_LIVE_SECONDS):
            self.close()
            self._part, self._start = (1, Fraction(0)) if is_new else (self._part + 1, frame.time)
            stem = frame.source.video_stem + f"-part{self._part}" * (not is_new)
            path = self.folder.file("videos", stem)
            self._video = VideoWriter(path, prediction.overlay, frame.duration, frame.pixel_aspect)
            self._source = frame.source
        self._video.write(prediction.overlay, frame.time - self._start)

    def close(self) -> None:
        if self._source:
            self._video.close()
            self._source = None
