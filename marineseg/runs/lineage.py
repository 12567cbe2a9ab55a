"""The frames that a run and its ancestors have learnt, known by their content."""

from collections.abc import Sequence

import numpy as np
import safetensors.numpy

from data_tools import Dataset, Frame, InputError
from data_tools.splitting.similarity import Signatures, match
from data_tools.storage import atomic
from marineseg.runs.card import Card
from marineseg.runs.folder import Run


def write_learnt(run: Run, learnt: Signatures) -> None:
    with atomic(run.learnt_file) as scratch:
        scratch.write_bytes(safetensors.numpy.save(vars(learnt)))


def learnt_by(run: Run, dataset: Dataset, descendants: Sequence[Run] = ()) -> Signatures:
    """A run of format 1 has no record. Its frames are sought in its data, or else in `dataset`."""
    if run.learnt_file.exists():
        return Signatures(**safetensors.numpy.load(run.learnt_file.read_bytes()))
    try:
        source = run.dataset()
    except InputError:
        source = dataset
    names, line = set(run.split_names["train"]), [*descendants, run]
    own = Signatures.of([frame for frame in source.frames if frame.name in names])
    inherited = (learnt_by(one, dataset, line) for one in run.config.parents if one not in line)
    return Signatures.joined([own, *inherited])


def copies_of(learnt: Signatures, frames: Sequence[Frame]) -> set[Frame]:
    return {frames[index] for index in match(Signatures.of(frames), learnt).copies[:, 0]}


def count_learnt(
    frames: Sequence[Frame], dataset: Dataset, card: Card, run: Run | None
) -> int | None:
    """How many of the frames a model has learnt. An export alone knows only exact copies."""
    if run:
        return len(copies_of(learnt_by(run, dataset), frames))
    if card.learnt is None:
        return None
    return int(np.isin(Signatures.of(frames).keys, card.learnt).sum())
