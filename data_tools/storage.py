"""Where derived files live, and how to write them so that a crash leaves no half of one."""

import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import platformdirs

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
def atomic(path: Path) -> Iterator[Path]:
    """Yields a scratch path for a file or a new folder, which becomes `path` on success."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=PARTIAL_PREFIX, dir=path.parent))
    try:
        yield scratch / path.name
        (scratch / path.name).replace(path)
    finally:
        shutil.rmtree(scratch)


def write_json(path: Path, content: Any, indent: int | None = 2) -> None:
    with atomic(path) as scratch:
        scratch.write_text(json.dumps(content, indent=indent, ensure_ascii=False) + "\n", "utf-8")
