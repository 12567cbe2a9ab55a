"""`marineseg.frames`: the frames to label first, before there is any model."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from tqdm import tqdm

from data_tools import InputError
from data_tools.files import PathLike
from data_tools.splitting.variety import looks, representatives

CANDIDATES_A_PICK, FEWEST_CANDIDATES = 10, 400


@dataclass(frozen=True)
class Picked:
    """`failures` names each input that could not be read whole, with the cause."""

    out: Path
    files: list[Path]
    failures: list[str]

    def __str__(self) -> str:
        return (
            f"{len(self.files)} frames are in {self.out}. Label them with: labelme {self.out}\n"
            f"Then train with: marineseg train --data {self.out} --unlabelled FOOTAGE"
        )


def frames(inputs: PathLike | Sequence[PathLike], out: PathLike, *, count: int = 16) -> Picked:
    """Saves the frames that best stand for all of the footage. No file is replaced.

    Args:
        inputs: Videos, images and folders of them.
        out: The folder for the frames, which are named after their video and their number in it.
        count: How many to pick. Blank frames and exact repeats never are.

    >>> len(marineseg.frames("harbour.mp4", "to-label", count=4).files)
    4
    """
    from marineseg.inference.inputs import find_sources
    from marineseg.inference.outputs.folder import OutputFolder
    from marineseg.inference.outputs.image_copies import image_place, write_image
    from marineseg.inference.sources.skimming import skim

    out = Path(out)
    if count < 1:
        raise InputError("--count takes a number from 1 up.")
    if out.is_file():
        raise InputError(f"{out} is a file. Give --out a folder.")
    listed = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
    sources = find_sources([str(entry) for entry in listed], OutputFolder(out))
    picked, most = Picked(out, [], []), max(CANDIDATES_A_PICK * count, FEWEST_CANDIDATES)
    skimmed = tqdm(skim(sources, most, picked.failures), unit=" frames", disable=None, leave=False)
    described = (((one.source, one.index), looks(one.pixels)) for one in skimmed)
    seen = {place: own for place, own in described if own is not None}
    if not seen:
        raise InputError("\n  ".join(["No frame shows anything to label.", *picked.failures]))
    places = list(seen)
    chosen = {places[index] for index in representatives(np.stack(list(seen.values())), count)}
    # Reading them again costs less than keeping every candidate at full size.
    for frame in skim(sources, most, [], only=chosen):
        file = image_place(out, frame, lambda image: image.with_suffix(".json").exists())
        write_image(file, frame.source, frame.pixels)
        picked.files.append(file)
    return picked
