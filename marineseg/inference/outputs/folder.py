"""The files under `--out`: their names, and how to know them for marineseg's own."""

import itertools
import json
import os
import re
from collections import defaultdict
from collections.abc import Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from filelock import FileLock

from data_tools.formats.masks.files import SIGNATURE as MASK_SIGNATURE
from data_tools.storage import atomic

SIGNATURE = "Overlay by marineseg"
SIGNATURES = (SIGNATURE.encode(), "\0".join(MASK_SIGNATURE).encode())
ENDINGS = {"masks": ".png", "overlays": ".jpg", "videos": "-overlay.mp4"}
NUMBERED = re.compile(r"(.+)_\d{6,}")
# Hexadecimal digits added to a name that is taken.
TAG_LENGTH = 8
LINE_START = b'{"source": '

# What a stem names ("image", "frames" or "video"), and the stem in lower case, since some disks
# do not tell cases apart.
Slot = tuple[str, str]


def is_signed(path: Path) -> bool:
    """Whether the file is a mask, overlay or overlay video that marineseg wrote."""
    if path.suffix not in (".png", ".jpg", ".mp4"):
        return False
    head = read_head(path, 2048)
    return any(signature in head for signature in SIGNATURES)


def read_head(path: Path, length: int) -> bytes:
    """Nothing for a pipe, which reading would use up, or for a file that fails when decoded."""
    if not (path.is_file() and os.access(path, os.R_OK)):
        return b""
    with path.open("rb") as file:
        return file.read(length)


class OutputFolder:
    """Several processes may write to one folder. They take turns at what they share."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.private = path / ".marineseg"
        self.objects = path / "objects.jsonl"
        self._lock = FileLock(self.private / "folder.lock")

    def locked(self) -> AbstractContextManager[Any]:
        return self._lock.acquire(poll_interval=0.002)

    def file(self, folder: str, stem: str) -> Path:
        return self.path / folder / f"{stem}{ENDINGS[folder]}"

    def stem_of(self, file: Path, folder: str) -> str:
        return file.relative_to(self.path / folder).as_posix().removesuffix(ENDINGS[folder])

    def contents(self) -> dict[Slot, list[tuple[str, str]]]:
        """The folder and stem of each file that a result could replace, whoever wrote it."""
        found: dict[Slot, list[tuple[str, str]]] = defaultdict(list)
        for folder, ending in ENDINGS.items():
            for file in (self.path / folder).rglob(f"*{ending}"):
                stem = self.stem_of(file, folder)
                found["video" if folder == "videos" else "image", stem.lower()] += [(folder, stem)]
                if folder != "videos" and (numbered := NUMBERED.fullmatch(stem)):
                    found["frames", numbered[1].lower()] += [(folder, stem)]
        return dict(found)

    def append_line(self, line: Mapping[str, Any], most_bytes: int | None = None) -> None:
        """A file that has `most_bytes` first gets the next free number: objects-0001.jsonl."""
        with self.locked():
            if most_bytes and self.objects.exists() and self.objects.stat().st_size >= most_bytes:
                files = (self.path / f"objects-{n:04d}.jsonl" for n in itertools.count(1))
                self.objects.rename(next(file for file in files if not file.exists()))
            # Opened anew each time, since another process may have replaced the file.
            with self.objects.open("ab") as file:
                file.write(f"{json.dumps(line)}\n".encode())

    def labels(self) -> set[str]:
        """Each `source` in objects.jsonl. Drops a last line that a crash left unfinished."""
        if not self.objects.exists():
            return set()
        starts = set()
        with self.locked(), self.objects.open("r+b") as file:
            for line in file:
                if line.endswith(b"\n"):
                    starts.add(_start(line))
                else:
                    file.truncate(file.tell() - len(line))
        return {json.loads(start[len(LINE_START) :]) for start in starts if start}

    def relabel(self, changes: Mapping[str, str | None]) -> None:
        """Gives lines another `source`, or drops them where that is None."""
        if not changes:
            return
        starts = {
            LINE_START + json.dumps(old).encode(): new and LINE_START + json.dumps(new).encode()
            for old, new in changes.items()
        }
        with (
            self.locked(),
            atomic(self.objects) as scratch,
            scratch.open("wb") as after,
            self.objects.open("rb") as before,
        ):
            for line in before:
                if (start := _start(line)) not in starts:
                    after.write(line)
                elif new_start := starts[start]:
                    after.write(new_start + line[len(start) :])


def _start(line: bytes) -> bytes:
    """A line up to the end of its `source`, which is far quicker to find than to parse."""
    found = re.match(rb'\{"source": "(?:[^"\\]+|\\.)*+"', line)
    return found[0] if found else b""
