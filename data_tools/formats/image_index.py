"""Finds the image that a label file names, wherever the export's maker had it."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path, PureWindowsPath

from data_tools.errors import InputError
from data_tools.files import is_image
from data_tools.formats.folders import split_of


class ImagesByPath:
    """By every tail of each image's path, so that a lookup takes the same time in any data."""

    def __init__(self, files: Iterable[Path]) -> None:
        self._by_tail: dict[tuple[str, ...], list[Path]] = defaultdict(list)
        for file in filter(is_image, files):
            parts = tuple(part.lower() for part in file.parts)
            for start in range(len(parts)):
                self._by_tail[parts[start:]].append(file)

    def find(self, stated: str, label_file: Path, split: str | None = None) -> Path | None:
        """Of several with that name, the one nearest to the label file, and in its `split`."""
        # A Windows path splits at both kinds of slash.
        parts = tuple(part.lower() for part in PureWindowsPath(stated).parts)
        beside = tuple(part.lower() for part in label_file.parent.parts) + parts
        tails = (beside, *(parts[start:] for start in range(len(parts))))
        found = next((self._by_tail[tail] for tail in tails if tail in self._by_tail), [])
        if len(found) < 2:
            return found[0] if found else None

        def nearness(image: Path) -> tuple[int, bool]:
            shared = sum(folder in image.parents for folder in label_file.parents)
            return shared, bool(split) and split in map(split_of, image.parts)

        best, second = sorted(found, key=nearness, reverse=True)[:2]
        if nearness(best) == nearness(second):
            raise InputError(f"its image {stated!r} may be {best} or {second}. Rename one.")
        return best
