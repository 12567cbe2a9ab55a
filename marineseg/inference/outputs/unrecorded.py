"""Works out whose results a folder holds when it has no ledger, as from an earlier release."""

from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

from data_tools.files import is_image
from marineseg.inference.outputs.folder import OutputFolder


class UnrecordedResults:
    """The only clue is the `source` of each line, as it was typed. In doubt, results have no owner.

    A relative path is trusted only if the output folder is inside the working directory. One
    that lies elsewhere may have been filled from several directories.
    """

    def __init__(self, folder: OutputFolder, labels: Collection[str]) -> None:
        same_directory = folder.path.resolve().is_relative_to(Path.cwd().resolve())
        self._labels: dict[Path, list[str]] = defaultdict(list)
        self._owners: dict[tuple[bool, str], set[Path]] = defaultdict(set)
        for label in sorted(labels):
            path = Path(label)
            if not path.name:
                continue
            if path.is_absolute() or same_directory:
                path = path.resolve()
                self._labels[path].append(label)
            for parts in (path.parts, (*path.parent.parts, path.stem)):
                for start in range(len(parts)):
                    self._owners[is_image(path), "/".join(parts[start:]).lower()].add(path)

    def labels_of(self, path: Path) -> list[str]:
        return self._labels.get(path, [])

    def has_one_owner(self, stem: str, path: Path) -> bool:
        """Whether `path` is the only input that can have been given `stem`."""
        return self._owners.get((is_image(path), stem.lower())) == {path}
