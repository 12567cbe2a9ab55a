"""Writes predictions as a COCO or a YOLO data set, for a person to correct in their own tool."""

import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import yaml

from data_tools import InputError
from data_tools.classes import BACKGROUND
from data_tools.formats.labels import MODEL_LABELLED_FLAG
from data_tools.storage import atomic, write_json
from marineseg.engines.prediction import Prediction
from marineseg.inference.frames import InputFrame
from marineseg.inference.outputs.folder import OutputFolder
from marineseg.inference.outputs.image_copies import image_place, write_image
from marineseg.inference.outputs.writers import Writer
from marineseg.metrics.objects import Region, find_regions

DESCRIPTION = "Model-labelled by marineseg"
# An outline may stray by this share of its region's side, and by a pixel at most.
TOLERANCE = 0.01


class Coco(Writer):
    """CVAT's layout. Images that are listed already keep their annotations."""

    def __init__(self, folder: OutputFolder) -> None:
        super().__init__(folder)
        self._images = folder.path / "coco" / "images"
        self._file = folder.path / "coco" / "annotations" / "instances_default.json"
        self._read()
        self._new: dict[str, tuple[tuple[int, ...], list[dict[str, Any]]]] = {}
        self._classes: Sequence[str] = ()

    def _read(self) -> dict[str, Any]:
        if not self._file.exists():
            lists: dict[str, list] = {
                "licenses": [],
                "categories": [],
                "images": [],
                "annotations": [],
            }
            return {"info": {"description": DESCRIPTION}, **lists}
        content = self._file.read_bytes()
        if DESCRIPTION.encode() not in content[:200]:
            raise InputError(f"{self._file} may be someone's labels. Write to another folder.")
        return json.loads(content)

    def write(self, frame: InputFrame, prediction: Prediction) -> None:
        image = image_place(self._images, frame, lambda _: False)
        write_image(image, frame.source, frame.pixels)
        self._classes, size = prediction.card.classes, prediction.mask.shape
        annotations = [_annotation(region, size) for region in _regions(prediction)]
        self._new[image.relative_to(self._images).as_posix()] = size, annotations

    def close(self) -> None:
        with self.folder.locked():
            document = self._read()
            known = [category["name"] for category in document["categories"]]
            for name in (name for name in self._classes if name not in (BACKGROUND, *known)):
                known.append(name)
                document["categories"].append({"id": len(known), "name": name})
            listed = {entry["file_name"] for entry in document["images"]}
            for name in (name for name in self._new if name not in listed):
                (height, width), annotations = self._new[name]
                entry = {"file_name": name, "height": height, "width": width}
                image_id = _append(document["images"], entry | {MODEL_LABELLED_FLAG: True})
                for one in annotations:
                    category = known.index(self._classes[one["category_id"]]) + 1
                    ids = {"image_id": image_id, "category_id": category}
                    _append(document["annotations"], one | ids)
            write_json(self._file, document, indent=None)


def _append(entries: list[dict[str, Any]], entry: dict[str, Any]) -> int:
    entries.append({"id": (entries[-1]["id"] if entries else 0) + 1, **entry})
    return entries[-1]["id"]


def _annotation(region: Region, size: tuple[int, ...]) -> dict[str, Any]:
    """A polygon cannot have holes, so a region with any is run lengths: a crowd, to COCO."""
    points, has_holes = _outline(region)
    outline: Any = [points.ravel().tolist()]
    if has_holes:
        pixels = np.zeros(size, bool)
        pixels[region.window] = region.pixels
        changes = np.flatnonzero(np.diff(pixels.ravel("F"), prepend=False))
        outline = {"size": size, "counts": np.diff([0, *changes, pixels.size]).tolist()}
    return {
        "category_id": region.class_id,
        "segmentation": outline,
        "bbox": region.box,
        "area": region.area,
        "iscrowd": int(has_holes),
        "score": region.confidence,
    }


class Yolo(Writer):
    """Ultralytics' layout for segmentation. No label file is ever replaced."""

    def write(self, frame: InputFrame, prediction: Prediction) -> None:
        root, classes = self.folder.path / "yolo", prediction.card.classes
        names = [name for name in classes if name != BACKGROUND]
        self._check_names(root / "data.yaml", names)

        def label_file(image: Path) -> Path:
            return (root / "labels" / image.relative_to(root / "images")).with_suffix(".txt")

        image = image_place(root / "images", frame, lambda image: label_file(image).exists())
        if label_file(image).exists():
            return
        write_image(image, frame.source, frame.pixels)
        lines = []
        for region in _regions(prediction):
            fractions = (_outline(region)[0] / prediction.mask.shape[::-1]).ravel()
            number = names.index(classes[region.class_id])
            lines.append(" ".join([str(number), *(f"{x:.6f}" for x in fractions)]) + "\n")
        with atomic(label_file(image)) as scratch:
            scratch.write_text("".join(lines))

    @staticmethod
    def _check_names(file: Path, names: list[str]) -> None:
        # All are training frames, so that no model is ever tested on a model's labels.
        project = {"train": "images", "names": dict(enumerate(names))}
        content = f"# {DESCRIPTION}\n{yaml.safe_dump(project, allow_unicode=True)}".encode()
        if not file.exists():
            with atomic(file) as scratch:
                scratch.write_bytes(content)
        elif file.read_bytes() != content:
            raise InputError(
                f"{file} is of other classes, or is someone's. Write to another folder."
            )


def _regions(prediction: Prediction) -> list[Region]:
    """Those of every class but the background, less doubtful specks of objects. Largest first."""
    card, objects = prediction.card, prediction.card.class_roles.ids("object")
    classes = [index for index, name in enumerate(card.classes) if name != BACKGROUND]
    regions = find_regions(prediction.mask, classes, prediction.logits)
    kept = (x for x in regions if x.class_id not in objects or x.passes(card.object_threshold))
    return sorted(kept, key=lambda region: -region.area)


def _outline(region: Region) -> tuple[np.ndarray, bool]:
    """The outer polygon, counted from the frame's corner, and whether it encloses other pixels."""
    # At twice the size, the border runs outside every pixel's centre and a lone pixel has corners.
    doubled = region.pixels.view(np.uint8).repeat(2, axis=0).repeat(2, axis=1)
    borders, _ = cv2.findContours(doubled, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    outer = max(borders, key=cv2.contourArea)
    tolerance = 2 * min(TOLERANCE * math.sqrt(region.area), 1)
    simpler = cv2.approxPolyDP(outer, tolerance, closed=True)
    points = (simpler if len(simpler) >= 3 else outer).reshape(-1, 2)
    return (points + 0.5) / 2 + region.box[:2], len(borders) > 1
