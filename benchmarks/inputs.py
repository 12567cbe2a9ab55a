"""Where the inputs lie in the folders that `materials` fills, for both sides."""

from pathlib import Path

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
