"""`marineseg inspect`: what a data set holds, and what is wrong with it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from data_tools import Dataset, Frame, InputError, open_dataset
from data_tools.classes import class_colours
from data_tools.files import output_stems
from data_tools.masks import check_replaceable, write_mask
from data_tools.scale import working_size
from data_tools.similarity import near_copies
from data_tools.splits import Split, split_dataset
from marineseg.evaluation.obstacles import WIDTH_EDGES, WIDTH_NAMES
from marineseg.evaluation.tables import Table, percent
from marineseg.pages import picture_uri, write_page
from marineseg.pictures import overlay, shrink

OVERLAYS = 16
SHOWN_PAIRS = 4
PICTURE_WIDTH = 480


@dataclass(frozen=True)
class Inspection:
    title: str
    tables: list[Table]
    notes: list[str]
    problems: list[str]

    def __str__(self) -> str:
        return "\n\n".join(map(str, [self.title, *self.tables, "\n".join(self.notes)]))


def inspect_data(data: Path, page: Path, masks: Path | None = None, seed: int = 0) -> Inspection:
    """Writes the page and, into `masks`, each frame's labels."""
    if page.suffix != ".html":
        raise InputError(f"{page} is not the name of a page. Give --out a name that ends in .html.")
    dataset = open_dataset(data, strict=False)
    colours = class_colours(dataset.classes)
    warnings = list(dataset.findings.warnings)
    try:
        split = split_dataset(dataset, seed)
    except InputError as error:
        split = {"train": list(dataset.frames), "val": [], "test": []}
        warnings.append(str(error))
    copies = [
        *near_copies(split["val"], split["train"]),
        *near_copies(split["test"], split["train"] + split["val"]),
    ]
    copies.sort(key=lambda pair: pair[2])
    if masks:
        files = [
            masks / f"{stem}.png" for stem in output_stems([Path(f.name) for f in dataset.frames])
        ]
        for file in files:
            check_replaceable(file)
        for file, frame in zip(files, dataset.frames, strict=True):
            write_mask(file, dataset.mask(frame), colours)

    def picture(frame: Frame) -> tuple[str, str]:
        tinted = overlay(dataset.image(frame), dataset.mask(frame), colours)
        return frame.name, picture_uri(shrink(tinted, PICTURE_WIDTH))

    kind = "simulated " if dataset.simulated else ""
    title = f"{dataset.path.name}: {len(dataset)} {kind}frames, {dataset.layout} layout"
    tables = [_class_table(dataset), _split_table(dataset, split)]
    spread = np.unique(np.linspace(0, len(dataset) - 1, min(OVERLAYS, len(dataset))).astype(int))
    write_page(
        page,
        "inspect.html",
        title=title,
        simulated=dataset.simulated,
        tables=tables,
        footnote=_form(dataset, split["train"]),
        legend=list(zip(dataset.classes, colours, strict=True)),
        problems=dataset.findings.problems,
        warnings=warnings,
        copies=[(frame.name, other.name, f"{distance:.1f}") for frame, other, distance in copies],
        pairs=[picture(frame) for pair in copies[:SHOWN_PAIRS] for frame in pair[:2]],
        overlays=[picture(dataset.frames[index]) for index in spread],
    )
    notes = [
        _form(dataset, split["train"]),
        *warnings,
        f"{len(copies)} held-out frames have a near-duplicate in another split.",
        f"Pictures and lists: {page}",
    ]
    return Inspection(title, tables, notes, dataset.findings.problems)


def _class_table(dataset: Dataset) -> Table:
    pixels = dataset.class_pixels(dataset.frames)
    regions = np.zeros((len(dataset.classes), len(WIDTH_NAMES)), int)
    for frame in dataset.frames:
        for class_id, (_, _, width, _) in dataset.boxes(frame):
            regions[class_id, np.searchsorted(WIDTH_EDGES, width, side="right")] += 1
    rows = [
        [name, percent(count / max(pixels.sum(), 1)), *widths]
        for name, count, widths in zip(dataset.classes, pixels, regions.tolist(), strict=True)
    ]
    first, *others = WIDTH_NAMES
    return Table(["class", "% of pixels", f"regions {first} px wide", *others], rows)


def _split_table(dataset: Dataset, split: Split) -> Table:
    def lacking(frames: Sequence[Frame]) -> str:
        absent = np.flatnonzero(dataset.class_pixels(frames) == 0)
        return ", ".join(dataset.classes[index] for index in absent) or "-"

    rows = [[part, len(frames), lacking(frames)] for part, frames in split.items()]
    rows.append(["gaps, unused", len(dataset) - sum(map(len, split.values())), ""])
    return Table(["split", "frames", "classes it lacks"], rows)


def _form(dataset: Dataset, frames: Sequence[Frame]) -> str:
    if not frames:
        return "There is no frame to train on."
    height, width = working_size(dataset, frames)
    kind = "grey" if dataset.channels == 1 else "colour"
    return (
        f"{dataset.bits}-bit {kind}. The default working size is {height}×{width} (height × width)."
    )
