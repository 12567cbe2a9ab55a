"""Where derived files live, and how to write them so that a crash leaves no half of one."""

import hashlib
import json
import os
import shutil
import tempfile
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import platformdirs
from filelock import FileLock

PARTIAL_PREFIX = ".partial-"


def cache_folder(kind: str) -> Path:
    root = os.environ.get("MARINESEG_CACHE") or platformdirs.user_cache_dir("marineseg")
    folder = Path(root).absolute() / kind
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


def stamp(*paths: Path) -> str:
    """A key that changes whenever one of the files does, even if its date is put back."""
    stats = [(path.resolve(), path.stat()) for path in paths]
    return digest([(str(path), s.st_size, s.st_mtime_ns, s.st_ctime_ns) for path, s in stats])


@contextmanager
def atomic(path: Path, replaces_folder: bool = False) -> Iterator[Path]:
    """Yields a scratch path for a file or a folder, which becomes `path` on success."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=PARTIAL_PREFIX, dir=path.parent))
    try:
        yield scratch / path.name
        if replaces_folder and path.is_dir():
            path.rename(scratch / f"old-{path.name}")
        (scratch / path.name).replace(path)
    finally:
        shutil.rmtree(scratch)


def write_whole(path: Path, content: bytes) -> None:
    """As `atomic` does, with no scratch folder, which takes longer than a small file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f"{PARTIAL_PREFIX}{uuid.uuid4().hex}")
    try:
        scratch.write_bytes(content)
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def made_once(path: Path, make: Callable[[Path], object]) -> Path:
    """Has one process make `path` if it is missing. A warm cache may be read-only."""
    if not path.exists():
        with FileLock(path.with_suffix(".lock")):
            if not path.exists():
                with atomic(path) as scratch:
                    make(scratch)
    return path


def file_sizes(folder: Path) -> dict[Path, int]:
    """Those of a cache's finished files, which another process may be evicting."""
    sizes = {}
    for path in folder.glob("[!.]*"):
        with suppress(FileNotFoundError):
            sizes[path] = path.stat().st_size
    return sizes


def evict(costs: Mapping[Path, float], allowance: float) -> float:
    """Deletes the oldest files or folders until the rest fit `allowance`. Returns their cost."""
    total, ages = sum(costs.values()), {}
    for path in costs if total > allowance else ():
        # Another process may be evicting too.
        with suppress(FileNotFoundError):
            ages[path] = path.stat().st_mtime
    for path in sorted(ages, key=ages.__getitem__):
        if total <= allowance:
            break
        # Windows keeps a file that is in use.
        with suppress(FileNotFoundError, PermissionError):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        total -= costs[path]
    return total


def flush_to_disk(path: Path) -> None:
    """Without this a power cut could keep the rename and lose the content."""
    with path.open("r+b") as file:
        os.fsync(file.fileno())


def write_json(path: Path, content: Any, indent: int | None = 2) -> None:
    with atomic(path) as scratch:
        text = json.dumps(content, indent=indent, ensure_ascii=False)
        # A file name need not be UTF-8. Escaped, its stray bytes read back as they were.
        scratch.write_text(text + "\n", "utf-8", "backslashreplace")
