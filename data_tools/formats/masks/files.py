"""Reads and writes mask files."""

import io
import zlib
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from data_tools.classes import MAX_CLASSES, Colour
from data_tools.errors import InputError
from data_tools.formats.labels import RawLabels, Source
from data_tools.formats.masks.soft_edges import blended_codes
from data_tools.images import Size, open_image
from data_tools.levels import is_grey
from data_tools.storage import write_whole

SIGNATURE = ("Software", "marineseg")
WHITE = (255, 255, 255)
BLEND = "~"
# With no class list, larger values are far more likely blur or grey levels than class ids.
MAX_UNLISTED_ID = 33


def is_ours(path: Path) -> bool:
    """Whether this package wrote the mask."""
    with path.open("rb") as opened:
        return "\0".join(SIGNATURE).encode() in opened.read(2048)


def check_replaceable(path: Path) -> None:
    """Refuses to go on if `path` holds anything but a mask that this package wrote."""
    if path.exists() and not is_ours(path):
        raise InputError(f"{path} may be someone's labels. Write to another folder.")


def write_mask(path: Path, mask: np.ndarray, colours: Sequence[Colour]) -> None:
    """A palette PNG whose pixel values are the class ids."""
    check_replaceable(path)
    notes = PngInfo()
    notes.add_text(*SIGNATURE)
    image = Image.fromarray(mask)
    image.putpalette(np.array([*colours, *[WHITE] * (256 - len(colours))], np.uint8).tobytes())
    image.save(png := io.BytesIO(), "PNG", compress_type=zlib.Z_RLE, pnginfo=notes)
    write_whole(path, png.getvalue())


def read_labels(source: Source, size: Size) -> RawLabels:
    """A raw label reads "value #rrggbb"."""
    image = open_image(source.label)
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
        labels = [_raw_label(index, palette[3 * index : 3 * index + 3]) for index in range(256)]
        return RawLabels(np.asarray(image), labels)
    if image.mode in ("LA", "RGBA"):
        pixels = _from_alpha(image)
    elif image.mode == "1":
        pixels = np.asarray(image.convert("L"))
    else:
        pixels = np.asarray(image if len(image.getbands()) == 1 else image.convert("RGB"))
    if pixels.dtype != np.uint8 and len(stray := np.setdiff1d(pixels, np.arange(256))):
        raise InputError(f"holds values such as {stray[0]}. Use class ids from 0 to 254.")
    pixels = np.atleast_3d(pixels).astype(np.uint8, copy=False)
    if is_grey(pixels):
        pixels = np.ascontiguousarray(pixels[..., :1])
        if not cv2.inRange(pixels, MAX_UNLISTED_ID + 1, 254).any():  # type: ignore[call-overload]
            return RawLabels(pixels[..., 0], _grey_labels())
    return _read_colours(pixels)


def _read_colours(pixels: np.ndarray) -> RawLabels:
    """The raw label of a colour or grey level that may be only a blend starts with `BLEND`."""
    weights = [1 << 16, 1 << 8, 1] if pixels.shape[2] == 3 else [0x010101]
    packed = pixels.astype(np.float32) @ np.array(weights, np.float32)
    codes, places, counts = np.unique(packed, return_inverse=True, return_counts=True)
    is_blend = np.isin(codes, blended_codes(pixels, packed))
    if np.count_nonzero(~is_blend) >= MAX_CLASSES:
        raise InputError(f"holds {len(codes)} colours, so it is blurred. Export it unsmoothed.")
    # The rarest blends share the last label.
    order = np.lexsort((-counts, is_blend))
    colours = [int(code).to_bytes(3) for code in codes[order[:256]]]
    labels = [
        BLEND * bool(blend) + _raw_label(colour[0] if len(set(colour)) == 1 else None, colour)
        for colour, blend in zip(colours, is_blend[order], strict=False)
    ]
    ranks = np.minimum(order.argsort(), 255).astype(np.uint8)
    return RawLabels(ranks[places].reshape(packed.shape), labels)


def _from_alpha(image: Image.Image) -> np.ndarray:
    """RGB levels of a mask with an alpha channel, which may be where its labels are."""
    pixels = np.asarray(image.convert("RGBA"))
    colours, alpha = pixels[..., :3], pixels[..., 3:]
    shown, lit = alpha[..., 0] > 0, colours.max(axis=2) > 0
    is_plain = (colours == colours[0, 0]).all()
    if (alpha == alpha[0, 0]).all() and (shown.all() or not is_plain):
        return colours
    if is_plain or not lit[shown].any():
        return np.repeat(alpha, 3, axis=2)
    if lit[~shown].any() or not lit[shown].all():
        raise InputError("has labels in both its colours and its transparency. Save it opaque.")
    return colours


def _raw_label(value: int | None, colour: bytes) -> str:
    return f"{'' if value is None else value} #{colour.hex()}"


@cache
def _grey_labels() -> list[str]:
    return [_raw_label(value, bytes([value] * 3)) for value in range(256)]


@cache
def colour_of(label: str) -> Colour:
    red, green, blue = bytes.fromhex(label[-6:])
    return red, green, blue


def value_of(label: str) -> int | None:
    """The grey level or palette index; None for a colour that has neither."""
    return int(text) if (text := label.removeprefix(BLEND).partition(" ")[0]) else None
