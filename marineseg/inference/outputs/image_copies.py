"""The image that goes with a pre-label."""

import hashlib
import io
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image

from data_tools.storage import atomic
from marineseg.inference.frames import InputFrame, Source
from marineseg.inference.outputs.folder import TAG_LENGTH


def image_place(folder: Path, frame: InputFrame, has_labels: Callable[[Path], bool]) -> Path:
    """Named after the frame, with a tag if that name is another picture's."""
    is_image, is_deep = frame.source.kind == "image", frame.pixels.dtype != np.uint8
    suffix = Path(frame.source.location).suffix if is_image else ".png" if is_deep else ".jpg"
    image = folder / f"{frame.stem}{suffix}"
    if image.exists() or has_labels(image):
        content = _file_content(frame.source, frame.pixels)
        if not image.exists() or image.read_bytes() != content:
            tag = hashlib.sha256(content).hexdigest()[:TAG_LENGTH]
            return folder / f"{frame.stem}-{tag}{suffix}"
    return image


def write_image(path: Path, source: Source, pixels: np.ndarray) -> None:
    if not path.exists():
        with atomic(path) as scratch:
            scratch.write_bytes(_file_content(source, pixels))


def _file_content(source: Source, pixels: np.ndarray) -> bytes:
    """An image's own file, or a frame encoded as one."""
    if source.kind == "image":
        return Path(source.location).read_bytes()
    image = Image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels)
    image.save(content := io.BytesIO(), "JPEG" if pixels.dtype == np.uint8 else "PNG", quality=95)
    return content.getvalue()
