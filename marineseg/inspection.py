"""`marineseg inspect`: what a data set holds, and what is wrong with it."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from data_tools import Dataset, Frame, InputError, open_dataset
from data_tools.classes import IGNORE, class_colours
from data_tools.files import PathLike, Paths, output_stems
from data_tools.formats.masks.files import check_replaceable, write_mask
from data_tools.sampling.scale import working_size
from data_tools.splitting.similarity import Signatures, match
from data_tools.splitting.splits import Split, split_dataset
from marineseg.display.pictures import outlined, overlay, shrink
from marineseg.display.tables import Table, percent
from marineseg.metrics.boxes import Boxes
from marineseg.metrics.objects import WIDTH_NAMES
from marineseg.metrics.roles import Roles, class_roles, decide_roles, describe_roles, stated_roles

OVERLAYS = 16
SHOWN_PAIRS = 4
PICTURE_WIDTH = 480


@dataclass(frozen=True)
class Inspection:
    """What `inspect` found. `problems` names each file that would stop training."""

    title: str
    tables: list[Table]
    notes: list[str]
    problems: list[str]

    def __str__(self) -> str:
        return "\n\n".join(map(str, [self.title, *self.tables, "\n".join(self.notes)]))


def inspect(
    data: Paths,
    *,
    out: PathLike = "inspect.html",
    masks: PathLike | None = None,
    seed: int = 0,
    classes: Mapping[str, str] | None = None,
    roles: Mapping[str, str] | None = None,
) -> Inspection:
    """Checks labelled frames, and writes a page with their classes, split, overlays and faults.

    Args:
        data: A folder or zip archive of labelled frames, or several.
        out: The page to write.
        masks: A folder for each frame's labels, exactly as training reads them.
        seed: The seed of the split to show.
        classes: A new name, or "ignore", for some classes of the data. Two with one name merge.
        roles: The role of some classes by name.

    >>> marineseg.inspect("frames").problems
    []
    """
    from marineseg.display.pages import picture_uri, write_page

    page = Path(out)
    if page.suffix != ".html":
        raise InputError(f"{page} is not the name of a page. Give --out a name that ends in .html.")
    dataset = open_dataset(data, strict=False, classes=classes)
    colours = class_colours(dataset.classes)
    decided = decide_roles(dataset, stated_roles(dataset.classes, roles))
    by_class = class_roles(dataset.classes, decided)
    warnings = list(dataset.findings.warnings)
    try:
        split = split_dataset(dataset, seed)
    except InputError as error:
        split = {"train": list(dataset.frames), "val": [], "test": []}
        warnings.append(str(error))
    copies = [
        *_near_duplicates(split["val"], split["train"]),
        *_near_duplicates(split["test"], split["train"] + split["val"]),
    ]
    copies.sort(key=lambda pair: -pair[2])
    if masks:
        files = [
            Path(masks, f"{stem}.png")
            for stem in output_stems([Path(f.name) for f in dataset.frames])
        ]
        for file in files:
            check_replaceable(file)
        for file, frame in zip(files, dataset.frames, strict=True):
            write_mask(file, dataset.mask(frame), colours)

    def picture(frame: Frame) -> tuple[str, str]:
        labels = outlined(dataset.mask(frame), dataset.weak_boxes(frame))
        tinted = overlay(dataset.image(frame), labels, colours)
        return frame.name, picture_uri(shrink(tinted, PICTURE_WIDTH))

    kind = "simulated " if dataset.simulated else ""
    title = f"{dataset.name}: {len(dataset)} {kind}frames, {dataset.layout} layout"
    tables = [_class_table(dataset, by_class), _split_table(dataset, split)]
    form = f"{_form(dataset, split['train'])}\n{describe_roles(by_class.by_name)}"
    if len(dataset.sets) > 1:
        tables.append(_set_table(dataset, split))
    if boxed := sum(bool(frame.statistics.weak_boxes) for frame in dataset.frames):
        form += f"\n{boxed} frames have boxes with no outline. The shares count them as filled."
    spread = np.unique(np.linspace(0, len(dataset) - 1, min(OVERLAYS, len(dataset))).astype(int))
    write_page(
        page,
        "inspect.html",
        title=title,
        simulated=dataset.simulated,
        tables=tables,
        footnote=form,
        legend=list(zip(dataset.classes, colours, strict=True)),
        problems=dataset.findings.problems,
        warnings=warnings,
        copies=[(frame.name, other.name, f"{alike:.3f}") for frame, other, alike in copies],
        pairs=[picture(frame) for pair in copies[:SHOWN_PAIRS] for frame in pair[:2]],
        overlays=[picture(dataset.frames[index]) for index in spread],
    )
    notes = [
        form,
        *warnings,
        f"{len(copies)} held-out frames have a near-duplicate in another split.",
        f"Pictures and lists: {page}",
    ]
    return Inspection(title, tables, notes, dataset.findings.problems)


def _near_duplicates(
    frames: Sequence[Frame], others: Sequence[Frame]
) -> list[tuple[Frame, Frame, float]]:
    """Each of `frames` that has any among `others`, with the nearest and their similarity."""
    matches = match(Signatures.of(frames), Signatures.of(others))
    nearest = {matches.pairs[at, 0]: at for at in matches.similarity.argsort()}
    return [
        (frames[index], others[matches.pairs[at, 1]], float(matches.similarity[at]))
        for index, at in nearest.items()
    ]


def _class_table(dataset: Dataset, roles: Roles) -> Table:
    def width_bands(frame: Frame) -> list[tuple[int, int]]:
        regions = Boxes(dataset.mask(frame), dataset.weak_boxes(frame), roles).objects
        return [(region.class_id, region.width_band) for region in regions]

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        objects = Counter(band for bands in pool.map(width_bands, dataset.frames) for band in bands)
    ignored, pixels = dataset.ignored_share(dataset.frames), dataset.value_pixels(dataset.frames)
    shares = (1 - ignored) * pixels / max(pixels[:IGNORE].sum(), 1)
    rows = [
        [
            name,
            percent(shares[index]),
            *(objects[index, band] if role == "object" else "" for band in range(len(WIDTH_NAMES))),
        ]
        for index, (name, role) in enumerate(roles.by_name.items())
    ]
    others = {
        f"({' or '.join(dataset.classes[index] for index in ids)})": shares[value]
        for value, ids in dataset.partial_labels.items()
    }
    for name, share in (others | {"(ignored)": ignored}).items():
        rows.append([name, percent(share), *[""] * len(WIDTH_NAMES)])
    first, *wider = WIDTH_NAMES
    return Table(["class", "% of pixels", f"objects {first} px wide", *wider], rows)


def _split_table(dataset: Dataset, split: Split) -> Table:
    def lacking(frames: Sequence[Frame]) -> str:
        absent = np.flatnonzero(dataset.class_pixels(frames) == 0)
        return ", ".join(dataset.classes[index] for index in absent) or "-"

    rows = [[part, len(frames), lacking(frames)] for part, frames in split.items()]
    rows.append(["gaps and copies, unused", len(dataset) - sum(map(len, split.values())), ""])
    return Table(["split", "frames", "classes it lacks"], rows)


def _set_table(dataset: Dataset, split: Split) -> Table:
    rows = [
        [
            one.name,
            *(sum(frame.set_id == set_id for frame in part) for part in split.values()),
            one.describe(dataset.classes),
        ]
        for set_id, one in enumerate(dataset.sets)
    ]
    return Table(["set", *split, ""], rows, text=(0, 4))


def _form(dataset: Dataset, frames: Sequence[Frame]) -> str:
    if not frames:
        return "There is no frame to train on."
    height, width = working_size(dataset, frames)
    kind = "grey" if dataset.channels == 1 else "colour"
    return (
        f"{dataset.bits}-bit {kind}. The default working size is {height}×{width} (height × width)."
    )
