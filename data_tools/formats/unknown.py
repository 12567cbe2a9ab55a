"""Says what a folder holds when no format finds labels in it, and what to do."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from data_tools.formats.labels import STUDIO_BRUSH_FILE

LISTED_KINDS = 6
HINTS = {
    ".xml": "The XML files may be Pascal VOC boxes or CVAT's own format. Export them as COCO.",
    ".csv": "Labels in CSV are not read. Export them as COCO or YOLO.",
    ".npy": "Masks in NumPy files are not read. Save them as PNG.",
    ".mp4": "Video cannot be trained on as it is. Label some of its frames.",
}


def describe_unknown(path: Path, root: Path, files: Sequence[Path]) -> str:
    kinds = Counter((file.parent.relative_to(root), file.suffix.lower()) for file in files)
    found = [
        f"{count} {suffix or 'other'} in {folder.as_posix()}/"
        for (folder, suffix), count in kinds.most_common(LISTED_KINDS)
    ]
    hints = [HINTS[suffix] for suffix in HINTS if any(suffix == own for _, own in kinds)]
    if any(STUDIO_BRUSH_FILE.match(file.name) for file in files):
        hints.append(
            "The task-N files are Label Studio brush masks, which do not say which image they "
            "belong to. Export the project as JSON, and put that file beside the images."
        )
    usual = (
        "It needs labelMe files beside their images, a COCO or Label Studio JSON file, YOLO's "
        "labels/ and images/, or the folders images/ and masks/."
    )
    lines = [f"{path} holds no labelled frame. Found: {', '.join(found) or 'no files'}."]
    return "\n".join([*lines, *(hints or [usual])])
