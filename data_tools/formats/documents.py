"""Reads label files that are JSON or text, within limits."""

import json
from pathlib import Path
from typing import Any

from data_tools.classes import class_name, name_fault
from data_tools.errors import InputError
from data_tools.images import Size

MAX_JSON_BYTES = 200_000_000
# Parsed, each value takes up to a hundred bytes, however short its text.
MAX_JSON_VALUES = 5_000_000
# A file that labels a whole data set may be this many times larger.
WHOLE_SET_FACTOR = 10
MAX_COORDINATE = 100_000
PEEK_BYTES = 65_536


def read_json(file: Path, whole_set: bool = False) -> Any:
    factor = WHOLE_SET_FACTOR if whole_set else 1
    if file.stat().st_size > factor * MAX_JSON_BYTES:
        advice = "Split it" if whole_set else "Save it without image data"
        raise InputError(f"is over {factor * MAX_JSON_BYTES // 10**6} MB. {advice}.")
    content = file.read_bytes()
    if sum(map(content.count, (b",", b"[", b"{"))) > factor * MAX_JSON_VALUES:
        raise InputError(f"holds over {factor * MAX_JSON_VALUES:,} values. Simplify its shapes.")
    try:
        return json.loads(content)
    except UnicodeDecodeError:
        raise InputError("is in an encoding such as GBK, not UTF-8. Save it as UTF-8.") from None
    except RecursionError:
        raise InputError("is nested far deeper than any label file. Save it again.") from None
    except ValueError as error:
        raise InputError(f"is cut off or is not JSON ({error}). Save it again.") from None


def mentions(file: Path, *keys: str) -> bool:
    """Whether a JSON file starts with any of the keys. Other programs' files are never parsed."""
    with file.open("rb") as opened:
        start = opened.read(PEEK_BYTES).replace(b"\0", b"")
    return any(f'"{key}"'.encode() in start for key in keys)


def read_text(file: Path, most_bytes: int) -> str:
    if file.stat().st_size > most_bytes:
        raise InputError(f"is over {most_bytes // 10**6} MB, far more than such a file needs.")
    content = file.read_bytes()
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError:
        raise InputError("is not UTF-8 or UTF-16 text. Save it as UTF-8.") from None


def checked_name(label: Any) -> str:
    if not isinstance(label, str | int) or not class_name(str(label)):
        raise InputError("has a class with no name. Give it one.")
    if fault := name_fault(str(label)):
        raise InputError(f"has a class name that {fault}. Rename it.")
    return class_name(str(label))


def check_size(height: Any, width: Any, size: Size) -> None:
    """`height` and `width` are what a label file states of its image, if anything."""
    stated = height or size[0], width or size[1]
    if any(said not in (side, str(side)) for said, side in zip(stated, size, strict=True)):
        raise InputError(
            f"was drawn on {stated[1]}×{stated[0]} pixels, and its image has {size[1]}×{size[0]}. "
            "Restore the original image."
        )
