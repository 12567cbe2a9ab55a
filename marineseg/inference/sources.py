"""The inputs of `predict`, as one stream of frames."""

import itertools
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from urllib.parse import urlsplit

import cv2
import numpy as np

from data_tools import InputError
from data_tools.files import is_image, list_files, output_stems
from data_tools.images import read_image
from marineseg.inference.video import read_video

VIDEO_SUFFIXES = {
    ".mp4",
    ".m4v",
    ".mov",
    ".avi",
    ".mkv",
    ".webm",
    ".mpg",
    ".mpeg",
    ".ts",
    ".mts",
    ".wmv",
}
OUTPUT_FOLDERS = ("masks", "overlays", "videos")


@dataclass(frozen=True)
class Source:
    """`kind` is "image", "video", "stream" or "camera", and `stem` names its outputs."""

    kind: str
    location: str
    stem: str

    @property
    def live(self) -> bool:
        return self.kind in ("stream", "camera")

    @property
    def name(self) -> str:
        """The location, less the password or token that a stream's address may hold."""
        if self.kind != "stream":
            return self.location
        address = urlsplit(self.location)
        return f"{address.scheme}://{address.netloc.rpartition('@')[2]}"


@dataclass(frozen=True, eq=False)
class Shot:
    """One frame of a source. A still image has no `time` or `duration`, which are in seconds."""

    source: Source
    pixels: np.ndarray
    index: int = 0
    time: Fraction | None = None
    duration: Fraction | None = None

    @property
    def stem(self) -> str:
        stem = self.source.stem
        return stem if self.time is None else f"{stem}_{self.index:06d}"


def find_sources(inputs: Sequence[str], out: Path) -> list[Source]:
    live, files = [], []
    results = [(out / name).resolve() for name in OUTPUT_FOLDERS]
    for text in inputs:
        path = Path(text)
        if (
            "://" in text
            or (not path.exists() and text.isdecimal())
            or text.startswith("/dev/video")
        ):
            kind = "stream" if "://" in text else "camera"
            live.append(Source(kind, text, f"{kind}-{time.strftime('%Y%m%d-%H%M%S')}"))
        elif path.is_dir():
            found = [
                file
                for file in list_files(path)
                if (is_image(file) or file.suffix.lower() in VIDEO_SUFFIXES)
                and not any(map(file.resolve().is_relative_to, results))
            ]
            if not found:
                raise InputError(f"{path} holds no image or video.")
            files += found
        elif path.exists():
            files.append(path)
        else:
            raise InputError(
                f"{path} does not exist. Give images, folders, videos, a URL or a camera number."
            )
    if live and len(inputs) > 1:
        raise InputError("A stream or camera never ends, so give it as the only input.")
    distinct = {file.resolve(): file for file in files}
    stems = output_stems(list(distinct))
    return live + [
        Source("image" if is_image(file) else "video", str(file), stem)
        for file, stem in zip(distinct.values(), stems, strict=True)
    ]


def read_shots(sources: Sequence[Source], every: int, failures: list[str]) -> Iterator[Shot]:
    """Every `every`th frame of each source. One that fails is noted, and the rest go on."""
    for source in sources:
        try:
            if source.kind == "image":
                yield Shot(source, read_image(Path(source.location)))
                continue
            frames = (
                _read_camera(source.location)
                if source.kind == "camera"
                else read_video(source.location)
            )
            for index, (pixels, at, duration) in itertools.islice(
                enumerate(frames), 0, None, every
            ):
                yield Shot(source, pixels, index, at, duration * every)
        except InputError as error:
            failures.append(f"{source.name}: {error}")


def _read_camera(device: str) -> Iterator[tuple[np.ndarray, Fraction, Fraction]]:
    camera = cv2.VideoCapture(int(device)) if device.isdecimal() else cv2.VideoCapture(device)
    try:
        duration = Fraction(1, max(round(camera.get(cv2.CAP_PROP_FPS)), 1))
        started = time.monotonic()
        while (grabbed := camera.read())[0]:
            at = Fraction(round(1000 * (time.monotonic() - started)), 1000)
            yield cv2.cvtColor(grabbed[1], cv2.COLOR_BGR2RGB), at, duration
    finally:
        camera.release()
    raise InputError("the camera gives no frames. Check that it is connected and not in use.")
