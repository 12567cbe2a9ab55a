"""What `predict` writes: masks, overlays, the list of objects and the overlay video."""

import json
from collections.abc import Sequence
from pathlib import Path

import cv2

from data_tools.masks import write_mask
from data_tools.storage import atomic
from marineseg.inference.predictor import Prediction
from marineseg.inference.sources import Shot, Source
from marineseg.inference.video import VideoWriter


class Writer:
    def __init__(self, out: Path) -> None:
        self.out = out

    def write(self, shot: Shot, prediction: Prediction) -> None:
        raise NotImplementedError

    def close(self) -> None:
        """Finishes whatever is open."""


def mask_file(out: Path, stem: str) -> Path:
    return out / "masks" / f"{stem}.png"


class Masks(Writer):
    def write(self, shot: Shot, prediction: Prediction) -> None:
        write_mask(mask_file(self.out, shot.stem), prediction.mask, prediction.card.colours)


class Overlays(Writer):
    def write(self, shot: Shot, prediction: Prediction) -> None:
        path = self.out / "overlays" / f"{shot.stem}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(
            cv2.imencode(".jpg", cv2.cvtColor(prediction.overlay, cv2.COLOR_RGB2BGR))[1].data
        )


def _line_start(source: Source) -> str:
    return json.dumps({"source": source.name})[:-1]


class Objects(Writer):
    """Earlier lines stay, except those of the files that are being predicted again."""

    def __init__(self, out: Path, sources: Sequence[Source]) -> None:
        path = out / "objects.jsonl"
        if path.exists():
            again = {_line_start(source).encode() for source in sources if not source.live}
            with atomic(path) as scratch, scratch.open("wb") as new, path.open("rb") as old:
                whole = (line for line in old if line.endswith(b"\n"))
                new.writelines(
                    line for line in whole if line.partition(b', "frame"')[0] not in again
                )
        # A line at a time, so that another program can follow a live source.
        self._file = path.open("a", buffering=1, encoding="utf-8")

    def write(self, shot: Shot, prediction: Prediction) -> None:
        line = {
            "source": shot.source.name,
            "frame": shot.index,
            "time": None if shot.time is None else float(shot.time),
            "objects": prediction.objects,
        }
        if prediction.card.simulated:
            line["trained_on_simulated"] = True
        print(json.dumps(line), file=self._file)

    def close(self) -> None:
        self._file.close()


class Videos(Writer):
    _source: Source | None = None
    _video: VideoWriter

    def write(self, shot: Shot, prediction: Prediction) -> None:
        if shot.time is None or shot.duration is None:
            return
        if shot.source != self._source:
            self.close()
            path = self.out / "videos" / f"{shot.source.stem}-overlay.mp4"
            self._video, self._source = (
                VideoWriter(path, prediction.overlay, shot.duration),
                shot.source,
            )
        self._video.write(prediction.overlay, shot.time)

    def close(self) -> None:
        if self._source:
            self._video.close()
            self._source = None
