"""Seeded splits into training, validation and test frames that keep near copies together."""

import math
from collections.abc import Collection, Sequence

import numpy as np

from data_tools.dataset import Dataset, Frame
from data_tools.errors import InputError
from data_tools.similarity import are_spaced_out, is_footage, scenes, sequences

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
    """The data's own splits where it has them, else seeded ones. Gap frames are in none."""
    random = np.random.default_rng(seed)
    given = {name: [frame for frame in dataset.frames if frame.split == name] for name in SPLITS}
    if any(given.values()):
        given["train"] = given["train"] or [frame for frame in dataset.frames if not frame.split]
        if given["train"] and not given["val"]:
            given |= _divide(given["train"], {"val": HELD_OUT["val"]}, random)
        return given
    if dataset.layout == "massmind":
        # Its names tell nothing of time, and its paper splits it at random.
        return _deal([[frame] for frame in dataset.frames], MASSMIND_HELD_OUT, random)
    return _divide(dataset.frames, HELD_OUT, random)


def scored_part(split: Split) -> str:
    """The part that is scored by default: the most held-out one that has frames."""
    return next(part for part in reversed(SPLITS) if split[part])


def withhold(split: Split, names: Collection[str]) -> Split:
    """Takes the named frames out of validation and test, where that leaves any to score."""
    kept = {part: [frame for frame in split[part] if frame.name not in names] for part in HELD_OUT}
    return {**split, "val": kept["val"] or split["val"], "test": kept["test"]}


def _divide(
    frames: Sequence[Frame], shares: dict[str, float], random: np.random.Generator
) -> Split:
    split: Split = {name: [] for name in ("train", *shares)}
    units: list[list[Frame]] = []
    groups = sequences(frames)
    # Frames named by their time or a hash share no prefix, and may be footage all the same.
    loose = [group[0] for group in groups if len(group) == 1]
    for group in [*(group for group in groups if len(group) > 1), loose]:
        if not is_footage(group):
            units += scenes(group)
        elif len(group) < MIN_CUT_CLIP:
            units.append(group)
        else:
            for name, block in _cut(group, shares, random).items():
                split[name] += block
    if not split["train"] and len(units) <= len(shares):
        if len(frames) > 2 * len(shares):
            return _cut(frames, shares, random)
        units = [[frame] for frame in frames]
    if split["train"] and len(units) <= len(shares):
        split["train"] += [frame for unit in units for frame in unit]
        return split
    return {name: split[name] + part for name, part in _deal(units, shares, random).items()}


def _cut(clip: Sequence[Frame], shares: dict[str, float], random: np.random.Generator) -> Split:
    """One block of time for each split, in a seeded order, with a gap between blocks."""
    gap = min(math.ceil(GAP_SHARE * len(clip)), MAX_GAP)
    if GAP_SHARE * len(clip) < 1 and are_spaced_out(clip):
        # The unlabelled frames between them are the gap, and so few labels cannot be spared.
        gap = 0
    lengths = {name: max(round(share * len(clip)), 1) for name, share in shares.items()}
    lengths["train"] = len(clip) - sum(lengths.values()) - gap * len(shares)
    split, start = {}, 0
    for name in random.permutation(list(lengths)).tolist():
        split[name] = list(clip[start : start + lengths[name]])
        start += lengths[name] + gap
    return split


def _deal(units: list[list[Frame]], shares: dict[str, float], random: np.random.Generator) -> Split:
    """Deals whole units at random until each held-out split has its share."""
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
