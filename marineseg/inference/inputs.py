"""Finds the inputs of `predict` in what the user typed."""

import re
import time
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from data_tools import InputError
from data_tools.errors import LISTED_PROBLEMS
from data_tools.files import is_image, list_files, output_stems
from marineseg.inference.frames import Kind, Source
from marineseg.inference.outputs.folder import ENDINGS, TAG_LENGTH, OutputFolder, is_signed
from marineseg.inference.sources.stacks import is_stack
from marineseg.runtime.startup import log

VIDEO_SUFFIXES = {
    *(".mp4", ".m4v", ".mov", ".3gp", ".3g2", ".mkv", ".webm", ".avi", ".wmv", ".asf", ".flv"),
    *(".mpg", ".mpeg", ".m2v", ".vob", ".ts", ".mts", ".m2ts", ".m2t", ".mxf", ".ogv", ".dav"),
    *(".h264", ".264", ".h265", ".265", ".hevc", ".mjpg", ".mjpeg", ".y4m", ".dv"),
}
# Labels and notes, which nobody expects to be predicted.
TEXT_SUFFIXES = {".json", ".jsonl", ".txt", ".csv", ".xml", ".yaml", ".md"}
TAG = f"(-[0-9a-f]{{{TAG_LENGTH}}})"
# What `predict` may add to a stem: tags against a collision, and a frame's number.
ADDED_TO_STEM = re.compile(rf"{TAG}*(_\d{{6,}})?{TAG}?$")
COPY_FOLDERS = ("coco/images", "yolo/images")
CAMERA_DEVICES = ("/dev/video", "/dev/v4l/")


def find_sources(inputs: Sequence[str], out: OutputFolder | None = None) -> list[Source]:
    """Logs every file that it leaves out of a folder. A file that is named is always taken."""
    named, listed = set(), []
    for text in inputs:
        path = Path(text)
        is_camera = text.startswith(CAMERA_DEVICES) or (text.isdecimal() and not path.exists())
        if "://" in text or is_camera:
            if len(inputs) > 1:
                raise InputError("A stream or camera never ends, so give it as the only input.")
            kind: Kind = "stream" if "://" in text else "camera"
            return [Source(kind, text, f"{kind}-{time.strftime('%Y%m%d-%H%M%S')}")]
        if path.is_dir():
            listed += _media_in(path)
        elif path.exists():
            named.add(path.resolve())
            listed.append(path)
        else:
            raise InputError(
                f"{path} does not exist. Give images, folders, videos, a URL or a camera number."
            )
    files = {file.resolve(): file for file in listed}
    results = set(filter(is_signed, files))
    if out:
        results |= _named_as_results(files.keys() - results, OutputFolder(out.path.resolve()))
    results -= named
    _log_left_out([files[file] for file in files if file in results], "results of marineseg")
    files = {resolved: file for resolved, file in files.items() if resolved not in results}
    if not files:
        raise InputError("There is no image or video to predict, apart from earlier results.")
    return [
        Source(_kind(file), str(file), stem)
        for file, stem in zip(files.values(), output_stems(list(files)), strict=True)
    ]


def _kind(file: Path) -> Kind:
    return ("stack" if is_stack(file) else "image") if is_image(file) else "video"


def _media_in(folder: Path) -> list[Path]:
    media, others = [], defaultdict(list)
    for file in list_files(folder):
        suffix = file.suffix.lower()
        if is_image(file) or suffix in VIDEO_SUFFIXES:
            media.append(file)
        elif suffix not in TEXT_SUFFIXES:
            others[suffix].append(file)
    for files in others.values():
        _log_left_out(files, "not a known kind of image or video")
    if not media:
        raise InputError(f"{folder} holds no image or video.")
    return media


def _named_as_results(files: set[Path], out: OutputFolder) -> set[Path]:
    results = set()
    inside = {file for file in files if file.is_relative_to(out.path)}
    overlays = {file for file in inside if file.is_relative_to(out.path / "overlays")}
    others = files - overlays
    originals = _names(others)
    copied = _names({file for file in others if file not in inside or not is_image(file)})
    for file in inside:
        origins = {file.stem, ADDED_TO_STEM.sub("", file.stem, count=1)}
        # Earlier releases did not sign overlays.
        if file.is_relative_to(out.path / "videos") and file.name.endswith(ENDINGS["videos"]):
            results.add(file)
        elif file in overlays and file.suffix == ENDINGS["overlays"]:
            mask = out.file("masks", out.stem_of(file, "overlays"))
            if origins & originals or is_signed(mask):
                results.add(file)
        elif (
            origins & copied
            and any(file.is_relative_to(out.path / x) for x in COPY_FOLDERS)
            or is_image(file)
            and origins & copied
            and file.with_suffix(".json").exists()
        ):
            results.add(file)
    return results


def _names(files: set[Path]) -> set[str]:
    return {name for file in files for name in (file.stem, file.name)}


def _log_left_out(files: Sequence[Path], reason: str) -> None:
    if files:
        more = f" and {len(files) - LISTED_PROBLEMS} more" if len(files) > LISTED_PROBLEMS else ""
        names = ", ".join(map(str, files[:LISTED_PROBLEMS]))
        log.warning("Left out as %s (name a file to predict it): %s%s", reason, names, more)
