"""Finds copies and near-duplicates among frames, by small pictures of them and of their labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Self

import numpy as np

from data_tools.dataset import Frame
from data_tools.statistics import THUMBNAIL_SIDE
from data_tools.storage import digest

# Correlations of two pictures' detail. Consecutive frames of real video reach 0.99, and
# photographs of different ships or rivers stay under 0.94.
NEIGHBOUR = 0.95
# A copy has much the same image and labels, or the very same labels and, once its brightness is
# undone, a like image.
COPY_IMAGE, COPY_OUTLINES = 0.97, 0.9
RELIT_IMAGE, RELIT_OUTLINES = 0.85, 0.999
# In grey levels. It keeps rounding noise on a flat picture from counting as detail.
DETAIL_FLOOR = 0.5
CANDIDATES = 8
SEARCH_FREQUENCIES = 4
PAIRS_AT_ONCE = 8192
FLIPS = ((), (1,), (2,), (1, 2))


@dataclass(frozen=True)
class Signatures:
    """All that is needed to know frames again, whatever their names. `keys` tell exact copies."""

    keys: np.ndarray
    images: np.ndarray
    outlines: np.ndarray

    @classmethod
    def of(cls, frames: Sequence[Frame]) -> Self:
        measured = [frame.statistics for frame in frames]

        def pictures(texts: list[str]) -> np.ndarray:
            levels = np.frombuffer(bytes.fromhex("".join(texts)), np.uint8)
            return levels.reshape(-1, THUMBNAIL_SIDE, THUMBNAIL_SIDE)

        keys = [int(digest(one.checksum, one.thumbnail)[:12], 16) for one in measured]
        return cls(
            np.array(keys, np.int64),
            pictures([one.thumbnail for one in measured]),
            pictures([one.outlines for one in measured]),
        )

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        fields = zip(*(vars(part).values() for part in (cls.of([]), *parts)), strict=True)
        keys, images, outlines = map(np.concatenate, fields)
        distinct = np.unique(keys, return_index=True)[1]
        return cls(keys[distinct], images[distinct], outlines[distinct])


@dataclass(frozen=True)
class Matches:
    """Pairs of indices into two sets of frames. `similarity` is their images' correlation."""

    pairs: np.ndarray
    similarity: np.ndarray
    is_copy: np.ndarray

    @property
    def copies(self) -> np.ndarray:
        return self.pairs[self.is_copy]


def match(frames: Signatures, others: Signatures) -> Matches:
    """The near-duplicates of `frames` among `others`, mirrored ones included."""
    if not len(frames.keys) or not len(others.keys):
        return Matches(np.zeros((0, 2), int), np.zeros(0), np.zeros(0, bool))
    images = _detail(frames.images), _detail(others.images)
    outlines = _detail(frames.outlines), _detail(others.outlines)
    order = others.keys.argsort()
    same_key = order[np.searchsorted(others.keys, frames.keys, sorter=order) % len(order)]
    nearest = np.column_stack([_nearest(*images), _nearest(*outlines), same_key])
    codes = np.unique(nearest + len(order) * np.arange(len(nearest))[:, None])
    first, second = np.divmod(codes, len(order))
    by_image, by_outlines = (_correlations(*both, first, second) for both in (images, outlines))
    unmarked = frames.outlines.max((1, 2))[first] | others.outlines.max((1, 2))[second] == 0
    alike = (by_image >= COPY_IMAGE) & ((by_outlines >= COPY_OUTLINES) | unmarked)
    relit = by_outlines >= RELIT_OUTLINES
    for axes, chosen in zip(FLIPS, relit, strict=True):
        one, other = np.flip(frames.images[first[chosen]], axes), others.images[second[chosen]]
        chosen[chosen.copy()] = np.maximum(_relit(one, other), _relit(other, one)) >= RELIT_IMAGE
    is_copy = (alike | relit).any(axis=0) | (frames.keys[first] == others.keys[second])
    similarity = by_image.max(axis=0)
    kept = is_copy | (similarity >= NEIGHBOUR)
    return Matches(np.column_stack([first, second])[kept], similarity[kept], is_copy[kept])


def correlations(pictures: np.ndarray, others: np.ndarray) -> np.ndarray:
    """[picture, other]: the likeness of every pair, mirrored or not."""
    flat = _detail(others).reshape(-1, THUMBNAIL_SIDE**2)
    own = (np.flip(_detail(pictures), axes).reshape(-1, THUMBNAIL_SIDE**2) for axes in FLIPS)
    return reduce(np.maximum, (one @ flat.T for one in own))


def _detail(pictures: np.ndarray) -> np.ndarray:
    """Of unit length, and less each row's mean, since every frame at sea has sky over water."""
    detail = pictures - pictures.mean(axis=2, keepdims=True, dtype=np.float32)
    energy = np.square(detail).sum(axis=(1, 2), keepdims=True)
    return detail / np.sqrt(energy + (DETAIL_FLOOR * THUMBNAIL_SIDE) ** 2)


def _relit(pictures: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Each picture's correlation with its target, after it is given the target's histogram."""
    flat, levels = (x.reshape(len(x), THUMBNAIL_SIDE**2) for x in (pictures, targets))
    ranks = flat.argsort(axis=1, kind="stable").argsort(axis=1)
    matched = np.take_along_axis(np.sort(levels, axis=1), ranks, axis=1).reshape(targets.shape)
    return (_detail(matched) * _detail(targets)).sum(axis=(1, 2))


def _nearest(details: np.ndarray, others: np.ndarray) -> np.ndarray:
    """A few candidates for each, so that the time does not grow with the square of the data."""
    from scipy.fft import dctn
    from scipy.spatial import KDTree

    def coarse(pictures: np.ndarray) -> np.ndarray:
        # Mirroring changes only the signs of these.
        low = dctn(pictures, axes=(1, 2))[:, :SEARCH_FREQUENCIES, 1 : SEARCH_FREQUENCIES + 1]
        return np.abs(low).reshape(len(pictures), -1)

    distinct, first = np.unique(coarse(others), axis=0, return_index=True)
    ranks = range(1, min(CANDIDATES, len(distinct)) + 1)
    return first[KDTree(distinct).query(coarse(details), ranks, eps=1)[1]]


def _correlations(
    details: np.ndarray, others: np.ndarray, first: np.ndarray, second: np.ndarray
) -> np.ndarray:
    """[flip, pair]."""
    parts = []
    for start in range(0, len(first), PAIRS_AT_ONCE):
        chunk = slice(start, start + PAIRS_AT_ONCE)
        one, other = details[first[chunk]], others[second[chunk]]
        parts.append([np.einsum("nij,nij->n", np.flip(one, axes), other) for axes in FLIPS])
    return np.concatenate(parts, axis=1)
