"""Reads every frame once, to check it and to learn what training needs to know of it."""

import json
import math
import os
import zlib
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from tqdm import tqdm

from data_tools.errors import InputError
from data_tools.formats import load_image, load_labels
from data_tools.formats.labels import Findings, LabelledBox, Source
from data_tools.levels import conform, is_grey
from data_tools.storage import cache_folder, digest, stamp, write_json

# Raise it when a reader's result changes, so that caches are made again.
READER_VERSION = 4
THUMBNAIL_SIDE = 16
MAX_BOXES = 32
MIN_BOX_AREA = 8
# A mask with more values than this is blurred, and will be refused.
MAX_BOXED_LABELS = 40

Box = list[int]


@dataclass(frozen=True)
class FrameStatistics:
    """Facts about one frame. `boxes` holds x, y, width and height of each raw label's regions.

    `thumbnail` and `outlines` are small pictures of the image and of where its labels meet.
    `weak_boxes` are the objects that have no outline. Their areas count among `pixels`.
    """

    height: int
    width: int
    channels: int
    bits: int
    thumbnail: str
    pixels: dict[str, int]
    boxes: dict[str, list[Box]]
    warnings: list[str]
    model_labelled: bool
    outlines: str
    checksum: int
    weak_boxes: list[LabelledBox] = field(default_factory=list)


def measure_frames(
    root: Path, sources: Sequence[Source], findings: Findings
) -> dict[Source, FrameStatistics]:
    """Measures each readable frame. Files unchanged since the last time are not read again."""
    memory = cache_folder("statistics") / f"{digest(str(root), READER_VERSION)}.json"
    known = json.loads(memory.read_bytes()) if memory.exists() else {}
    stamps = {source: stamp(source.image, source.label) for source in sources}
    fresh = [source for source in sources if stamps[source] not in known]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        futures = {source: pool.submit(_measure, source) for source in fresh}
        for source in tqdm(fresh, "Checking frames", delay=2, disable=None, leave=False):
            try:
                known[stamps[source]] = vars(futures[source].result())
            except InputError as error:
                findings.problems.append(str(error))
    stamps = {source: key for source, key in stamps.items() if key in known}
    if fresh:
        write_json(memory, {key: known[key] for key in stamps.values()}, indent=None)
    return {source: FrameStatistics(**known[key]) for source, key in stamps.items()}


def thumbnail(frame: np.ndarray) -> np.ndarray:
    """A few hundred grey levels that tell near copies from different views."""
    size = THUMBNAIL_SIDE, THUMBNAIL_SIDE
    return cv2.resize(conform(frame, 1, 8), size, interpolation=cv2.INTER_AREA).ravel()


def _measure(source: Source) -> FrameStatistics:
    image = load_image(source)
    height, width, _ = image.shape
    labels = load_labels(source, (height, width))
    counts = Image.fromarray(labels.pixels).histogram()
    present = {labels.names[value]: int(value) for value in np.flatnonzero(counts)}
    boxed = present if len(present) <= MAX_BOXED_LABELS else {}
    pixels = Counter({name: int(counts[value]) for name, value in present.items()})
    for box in labels.boxes:
        pixels[box.name] += math.ceil(box.width * box.height)
    return FrameStatistics(
        height,
        width,
        channels=1 if is_grey(image[::4, ::4]) else 3,
        bits=8 * image.itemsize,
        thumbnail=thumbnail(image).tobytes().hex(),
        pixels=dict(pixels),
        boxes={name: _boxes(labels.pixels == value) for name, value in boxed.items()},
        warnings=labels.warnings,
        model_labelled=labels.model_labelled,
        outlines=_outlines(labels.pixels).tobytes().hex(),
        checksum=zlib.crc32(np.ascontiguousarray(image).data),
        weak_boxes=labels.boxes,
    )


def _outlines(labels: np.ndarray) -> np.ndarray:
    edges = cv2.morphologyEx(labels, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    size = THUMBNAIL_SIDE, THUMBNAIL_SIDE
    # In 16 bits, a far ship's outline is not rounded away.
    density = cv2.resize(
        np.minimum(edges, 1) * np.uint16(65535), size, interpolation=cv2.INTER_AREA
    )
    return (density * (255 / max(density.max(), 1))).round().astype(np.uint8)


def _boxes(region: np.ndarray) -> list[Box]:
    """The boxes of separate things: a piece inside a larger piece's box belongs to it."""
    stats = cv2.connectedComponentsWithStats(region.view(np.uint8))[2][1:]
    boxes: list[Box] = []
    for x, y, width, height, area in stats[np.argsort(-stats[:, 4])][:MAX_BOXES].tolist():
        inside = any(0 <= x - u <= w - width and 0 <= y - v <= h - height for u, v, w, h in boxes)
        if area >= MIN_BOX_AREA and not inside:
            boxes.append([x, y, width, height])
    return boxes
