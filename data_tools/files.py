"""Lists the files of a data set, unpacking zip archives where it comes as those."""

import os
import shutil
import time
import zipfile
import zlib
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from natsort import natsorted

from data_tools.errors import InputError
from data_tools.storage import cache_folder, evict, made_once, stamp

IMAGE_SUFFIXES = {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff", ".bmp", ".webp"}

# Class files, split lists and annotations that may lie beside a data set's archives.
LOOSE_SUFFIXES = {".txt", ".json", ".yaml", ".yml", ".csv"}

IN_USE_SECONDS, MOST_IDLE_BYTES = 7 * 24 * 3600, 5 * 10**9

PathLike = str | os.PathLike[str]
Paths = PathLike | Sequence[PathLike]


def is_image(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES


def list_files(root: Path) -> list[Path]:
    """Every file below `root` in natural order, less hidden files and macOS's leftovers."""
    found: list[Path] = []
    for folder, subfolders, names in os.walk(root, followlinks=True):
        here = Path(folder)
        above = {parent.resolve() for parent in (here, *here.parents)}
        subfolders[:] = [
            name
            for name in subfolders
            if _is_content(name) and (here / name).resolve() not in above
        ]
        found += [here / name for name in names if _is_content(name)]
    return natsorted(found, key=lambda path: path.with_suffix("").parts)


def output_stems(paths: Sequence[Path]) -> list[str]:
    """A distinct name for each file's outputs: its stem, with as much more as tells it apart."""
    common = os.path.commonpath([path.parent for path in paths]) if paths else ""
    relative = [path.relative_to(common) for path in paths]
    names = [path.stem for path in paths]
    for fuller in ([path.with_suffix("") for path in relative], relative):
        counts = Counter(map(str.lower, names))
        names = [
            name if counts[name.lower()] == 1 else path.as_posix()
            for name, path in zip(names, fuller, strict=True)
        ]
    return names


def distinct_names(paths: Sequence[Path]) -> list[str]:
    """Each path's last part, numbered where an earlier one has the same."""
    stems = [path.stem for path in paths]
    earlier = [stems[:place].count(stem) for place, stem in enumerate(stems)]
    return [f"{stem}-{n + 1}" if n else stem for stem, n in zip(stems, earlier, strict=True)]


def _is_content(name: str) -> bool:
    return not name.startswith(".") and name != "__MACOSX"


def locate(path: Path) -> tuple[Path, list[Path]]:
    """The folder that holds the data at `path`, and its files."""
    if not path.exists():
        raise InputError(
            f"{path} does not exist. Give a folder of labelled frames, or a zip of one."
        )
    files = list_files(path) if path.is_dir() else [path]
    archives = [file for file in files if file.suffix.lower() == ".zip"]
    if archives and not any(is_image(file) for file in files):
        loose = [file for file in files if file.suffix in LOOSE_SUFFIXES]
        root = _unpack(archives, loose)
        return root, list_files(root)
    if not path.is_dir():
        raise InputError(f"{path} is a single file. Give the folder that holds the frames.")
    return path, files


def _unpack(archives: Sequence[Path], loose: Sequence[Path]) -> Path:
    folder = cache_folder("archives") / stamp(*archives, *loose)

    def fill(scratch: Path) -> None:
        _evict_unpacked(folder.parent)
        scratch.mkdir()
        for archive in archives:
            # Several archives get a folder each, so that equal names cannot collide.
            _extract(archive, scratch / archive.stem if len(archives) > 1 else scratch)
        for file in loose:
            shutil.copy(file, scratch)

    made_once(folder, fill)
    # Its date is that of its last use. A warm cache may be read-only.
    with suppress(OSError):
        os.utime(folder)
    return folder


def _evict_unpacked(cache: Path) -> None:
    """The least recently opened, but none that a run may still be reading."""
    sizes = {}
    for folder in filter(Path.is_dir, cache.glob("[!.]*")):
        # Another process may be evicting too.
        with suppress(FileNotFoundError):
            if time.time() - folder.stat().st_mtime > IN_USE_SECONDS:
                sizes[folder] = sum(file.stat().st_size for file in list_files(folder))
    evict(sizes, MOST_IDLE_BYTES)


def _extract(archive: Path, folder: Path) -> None:
    try:
        with zipfile.ZipFile(archive) as opened:
            size = sum(member.file_size for member in opened.infolist())
            if size > shutil.disk_usage(folder.parent).free:
                raise InputError(
                    f"{archive} unpacks to {size / 1e9:.1f} GB, more than the disk has."
                )
            opened.extractall(folder)
    except (zipfile.BadZipFile, zlib.error, RuntimeError) as error:
        raise InputError(f"{archive} cannot be unpacked ({error}). Fetch it again.") from None


def as_paths(data: Paths | None) -> list[Path]:
    """One path or several, as a list of distinct absolute ones."""
    listed = [data] if isinstance(data, str | os.PathLike) else data or ()
    return list(dict.fromkeys(Path(path).expanduser().resolve() for path in listed))
