"""Seeded splits into training, validation and test frames that keep near-duplicates together."""

import math
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from data_tools.dataset import Dataset, Frame
from data_tools.errors import InputError
from data_tools.splitting.footage import are_spaced_out, clips_and_scenes, scenes
from data_tools.splitting.frame_names import original_names, originals
from data_tools.splitting.similarity import Signatures, match

SPLITS = ("train", "val", "test")
HELD_OUT = {"val": 0.1, "test": 0.15}
# The paper's 7:3, with a tenth of the training part for validation.
MASSMIND_HELD_OUT = {"val": 0.07, "test": 0.3}
GAP_SHARE = 0.05
MAX_GAP = 150
# A shorter clip cannot spare two gaps, so it stays whole.
MIN_CUT_CLIP = 8

Split = dict[str, list[Frame]]


def split_dataset(dataset: Dataset, seed: int = 0) -> Split:
    """The data's own splits where it has them, else seeded ones.

    Frames in the gaps of a clip are in no split, and nor are copies of a more held-out frame.
    """
    split: Split = {name: [] for name in SPLITS}
    for set_id in range(len(dataset.sets)):
        frames = [frame for frame in dataset.frames if frame.set_id == set_id]
        is_tiny = len(frames) <= len(HELD_OUT) < len(dataset) and not any(f.split for f in frames)
        own = {"train": frames} if is_tiny else _split_set(frames, dataset.layout, seed)
        for name, part in own.items():
            split[name] += part
    for name, later in (("val", split["test"]), ("train", split["val"] + split["test"])):
        copies = _copies_among(split[name], later)
        # Where most frames are copies, the view never changes. The scores then count them.
        if 2 * len(copies) <= len(split[name]):
            split[name] = [frame for frame in split[name] if frame not in copies]
    return split


def _split_set(frames: Sequence[Frame], layout: str, seed: int) -> Split:
    random = np.random.default_rng(seed)
    given = {name: [frame for frame in frames if frame.split == name] for name in SPLITS}
    unplaced = [frame for frame in frames if not frame.split]
    if len(unplaced) == len(frames) and layout == "massmind":
        # Its names tell nothing of time, and its paper splits it at random.
        return _assign(scenes(frames, copies_only=True), MASSMIND_HELD_OUT, random)
    if len(unplaced) == len(frames):
        return _divide(frames, HELD_OUT, random)
    if not given["train"]:
        given["train"], unplaced = unplaced, []
    if given["train"] and not given["val"]:
        given |= _divide(given["train"], {"val": HELD_OUT["val"]}, random)
    # A data set beside this one, with a class file of its own, may have no split.
    placed = {frame.group for frame in frames if frame.split}
    others = [frame for frame in unplaced if frame.group not in placed]
    added = _divide(others, HELD_OUT, random) if len(others) > len(HELD_OUT) else {"train": others}
    return {name: given[name] + added.get(name, []) for name in SPLITS}


def _copies_among(frames: Sequence[Frame], others: Sequence[Frame]) -> set[Frame]:
    names = original_names([*frames, *others])
    taken = {names[frame] for frame in others}
    by_content = match(Signatures.of(frames), Signatures.of(others)).copies[:, 0]
    return {frames[index] for index in by_content} | {f for f in frames if names[f] in taken}


def scored_part(split: Split) -> str:
    """The part that is scored by default: the most held-out one that has frames."""
    return next(part for part in reversed(SPLITS) if split[part])


def scored_frames(split: Split) -> dict[Frame, str]:
    """Those of that part, with its name. A set with no test frames gives its validation ones."""
    part = scored_part(split)
    tested = {frame.set_id for frame in split["test"]}
    others = (frame for frame in split["val"] if frame.set_id not in tested)
    return dict.fromkeys(split[part], part) | dict.fromkeys(others, "val")


def withhold(split: Split, frames: Collection[Frame]) -> Split:
    """Takes the frames out of validation and test, where that leaves any to validate on."""
    kept = {part: [frame for frame in split[part] if frame not in frames] for part in HELD_OUT}
    return {**split, "val": kept["val"] or split["val"], "test": kept["test"]}


def _divide(
    frames: Sequence[Frame], shares: dict[str, float], random: np.random.Generator
) -> Split:
    """Copies follow the frame that they are named after."""
    names, with_copies = originals(frames)
    split = _divide_originals(names, shares, random)
    return {part: with_copies(firsts) for part, firsts in split.items()}


def _divide_originals(
    names: Mapping[Frame, str], shares: dict[str, float], random: np.random.Generator
) -> Split:
    split: Split = {name: [] for name in ("train", *shares)}
    clips, units = clips_and_scenes(names)
    # A scene too large for a held-out split is footage whose names hide its order.
    too_large = max(MIN_CUT_CLIP, max(shares.values()) * len(names) + 1)
    clips += [scene for scene in units if len(scene) >= too_large]
    units = [scene for scene in units if len(scene) < too_large]
    units += [clip for clip in clips if len(clip) < MIN_CUT_CLIP]
    for clip in (clip for clip in clips if len(clip) >= MIN_CUT_CLIP):
        for name, block in _cut(clip, names, shares, random).items():
            split[name] += block
    if not split["train"] and len(units) <= len(shares):
        if len(names) > 2 * len(shares):
            return _cut(list(names), names, shares, random)
        units = [[frame] for frame in names]
    if split["train"] and len(units) <= len(shares):
        split["train"] += [frame for unit in units for frame in unit]
        return split
    return {name: split[name] + part for name, part in _assign(units, shares, random).items()}


def _cut(
    clip: Sequence[Frame],
    names: Mapping[Frame, str],
    shares: dict[str, float],
    random: np.random.Generator,
) -> Split:
    """One block of time for each split, in a seeded order, with a gap between blocks."""
    gap = min(math.ceil(GAP_SHARE * len(clip)), MAX_GAP)
    if GAP_SHARE * len(clip) < 1 and are_spaced_out(clip, names):
        # The unlabelled frames between them are the gap, and so few labels cannot be spared.
        gap = 0
    lengths = {name: max(round(share * len(clip)), 1) for name, share in shares.items()}
    lengths["train"] = len(clip) - sum(lengths.values()) - gap * len(shares)
    split, start = {}, 0
    for name in random.permutation(list(lengths)).tolist():
        split[name] = list(clip[start : start + lengths[name]])
        start += lengths[name] + gap
    return split


def _assign(
    units: list[list[Frame]], shares: dict[str, float], random: np.random.Generator
) -> Split:
    """Assigns whole units at random until each held-out split has its share."""
    total = sum(map(len, units))
    if len(units) <= len(shares):
        raise InputError(
            f"{total} labelled frames are too few to hold some out. Label more, "
            "or train on them all with --set holdout=false."
        )
    order = random.permutation(len(units)).tolist()
    owners = ["train"] * len(units)
    for done, (name, share) in enumerate(shares.items()):
        wanted = max(round(share * total), 1)
        while wanted > 0 and len(order) > len(shares) - done:
            index = order.pop()
            owners[index] = name
            wanted -= len(units[index])
    pairs = list(zip(units, owners, strict=True))
    return {
        name: [frame for unit, owner in pairs if owner == name for frame in unit]
        for name in ("train", *shares)
    }
