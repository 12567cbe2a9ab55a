"""Reads and writes mask files, and decides once for a data set what their values mean."""

from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from data_tools.classes import BACKGROUND, IGNORE, MAX_CLASSES, ClassFile, Colour, numbered_classes
from data_tools.errors import InputError
from data_tools.images import Size, open_image
from data_tools.labels import Meaning, RawLabels
from data_tools.storage import atomic

SIGNATURE = ("Software", "marineseg")
# With no class list, larger values are far more likely blur or grey levels than class ids.
MAX_UNLISTED_ID = 31
BLACK, WHITE = (0, 0, 0), (255, 255, 255)


def check_replaceable(path: Path) -> None:
    """Refuses to go on if `path` holds anything but a mask that this package wrote."""
    if path.exists():
        with path.open("rb") as opened:
            if "\0".join(SIGNATURE).encode() not in opened.read(2048):
                raise InputError(f"{path} may be someone's labels. Write to another folder.")


def write_mask(path: Path, mask: np.ndarray, colours: Sequence[Colour]) -> None:
    """A palette PNG whose pixel values are the class ids."""
    check_replaceable(path)
    notes = PngInfo()
    notes.add_text(*SIGNATURE)
    image = Image.fromarray(mask)
    image.putpalette(np.array([*colours, *[WHITE] * (256 - len(colours))], np.uint8).tobytes())
    with atomic(path) as scratch:
        image.save(scratch, "PNG", compress_level=1, pnginfo=notes)


def read_labels(file: Path, size: Size) -> RawLabels:
    """The labels of `file`, whose image has `size`. A mark reads "value #rrggbb"."""
    image = open_image(file)
    if image.size[::-1] != size:
        raise InputError(
            f"has {image.width}×{image.height} pixels, and its image has {size[1]}×{size[0]}. "
            "Export it again at the image's size."
        )
    if image.format == "JPEG":
        values = ", ".join(map(str, np.unique(np.asarray(image.convert("L")))[:12]))
        raise InputError(f"is a JPEG, which blurs class ids (it holds {values}). Export it as PNG.")
    if image.mode == "P":
        palette = bytes(image.getpalette() or []).ljust(768, b"\0")
        marks = [_mark(index, palette[3 * index : 3 * index + 3]) for index in range(256)]
        return RawLabels(np.asarray(image), marks)
    if image.mode in ("1", "LA"):
        image = image.convert("L")
    pixels = np.asarray(image if len(image.getbands()) == 1 else image.convert("RGB"))
    if pixels.ndim == 3:
        if (pixels != pixels[..., :1]).any():
            return _read_colours(pixels)
        pixels = pixels[..., 0]
    if pixels.dtype != np.uint8 and len(stray := np.setdiff1d(pixels, np.arange(256))):
        raise InputError(f"holds values such as {stray[0]}. Use class ids from 0 to 254.")
    return RawLabels(pixels.astype(np.uint8), [_mark(v, bytes([v] * 3)) for v in range(256)])


def _read_colours(pixels: np.ndarray) -> RawLabels:
    packed = pixels.astype(np.int32) @ np.array([1 << 16, 1 << 8, 1], np.int32)
    codes = np.unique(packed)
    if len(codes) > MAX_CLASSES:
        raise InputError(f"holds {len(codes)} colours, so it is blurred. Export it unsmoothed.")
    colours = [int(code).to_bytes(3) for code in codes]
    marks = [_mark(colour[0] if len(set(colour)) == 1 else None, colour) for colour in colours]
    return RawLabels(np.searchsorted(codes, packed).astype(np.uint8), marks)


def _mark(value: int | None, colour: bytes) -> str:
    return f"{'' if value is None else value} #{colour.hex()}"


def _colour(mark: str) -> Colour:
    red, green, blue = bytes.fromhex(mark[-6:])
    return red, green, blue


def describe(mark: str) -> str:
    return mark.split()[0]


def decide_classes(
    marks: Collection[str], class_file: ClassFile | None, usual: Sequence[str] = ()
) -> Meaning:
    """Gives each mark its class. `usual` names the classes where there is no class file."""
    names = class_file.names if class_file else tuple(usual)
    table = class_file.ids_by_colour if class_file else {}
    coloured = [mark for mark in marks if describe(mark).startswith("#")]
    if coloured or (table and all(_colour(mark) in table for mark in marks)):
        fault = "colours with no class: {}. List each in classes.txt as `name #rrggbb`."
        ids = {mark: table[_colour(mark)] for mark in marks if _colour(mark) in table}
        return Meaning(names, ids, dict.fromkeys(set(marks) - set(ids), fault))
    ids = _values(marks)
    if set(ids.values()) <= {0, 255} and not (class_file and len(names) > 2):
        names = names if class_file else ()
        ids = {mark: min(value, 1) for mark, value in ids.items()}
    if len(names) == 1:
        names = (BACKGROUND, *names)
    if not names:
        largest = max((value for value in ids.values() if value <= MAX_UNLISTED_ID), default=1)
        names = numbered_classes(max(largest, 1) + 1)
    fault = "stray values: {}. Export it unsmoothed, or list every class in classes.txt."
    stray = [mark for mark, value in ids.items() if len(names) <= value != IGNORE]
    return Meaning(names, ids, dict.fromkeys(stray, fault))


def _values(marks: Collection[str]) -> dict[str, int]:
    """Palette indices are class ids, unless a PNG optimiser made the palette from grey levels."""
    stored = {mark: int(describe(mark)) for mark in marks}
    colours = {_colour(mark) for mark in marks}
    grey = all(len(set(colour)) == 1 for colour in colours)
    palettes_differ = len(set(stored.values())) < len(stored)
    two_tone = colours == {BLACK, WHITE} and len(stored) == 2
    if grey and (palettes_differ or two_tone):
        return {mark: _colour(mark)[0] for mark in marks}
    return stored
