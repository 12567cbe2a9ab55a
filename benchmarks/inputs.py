"""Where the inputs lie in the folders that `materials` fills, for both sides."""

from pathlib import Path

import numpy as np

# The brightness of the test frames that stand for dusk.
DIM = 0.35


def image_files(folder: str) -> list[Path]:
    return sorted(Path(folder, "images").iterdir())


def mask_file(image: Path) -> Path:
    return image.parent.parent / "masks" / f"{image.stem}.png"


def input_path(folder: str, kind: str) -> Path:
    """`kind` is "image", "folder" or "video"."""
    if kind == "image":
        return image_files(folder)[0]
    return Path(folder, "video.mp4" if kind == "video" else "images")


def random_batch(batch: int, side: int) -> tuple[np.ndarray, np.ndarray]:
    images = np.random.default_rng(0).standard_normal((batch, side, side, 3), np.float32)
    return images, (images[..., 0] > 0).view(np.uint8)
