"""Tells video frames from separate photographs, and puts them in the order of time."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise

import numpy as np

from data_tools.dataset import Frame
from data_tools.splitting.similarity import Signatures, match

# Root-mean-square difference of two thumbnails, in grey levels.
SAME_VIEW = 3.0
# In footage, neighbours differ by less than this share of what distant frames differ by.
FOOTAGE_CONTRAST = 0.7
NUMBER, LAST_NUMBER = re.compile(r"\d+"), re.compile(r"\d+(?=\D*$)")


def sequences(names: Mapping[Frame, str]) -> list[list[Frame]]:
    """Groups frames, given in order, whose names differ only in their last number.

    In a name that is a time, the last number wraps around. Such groups run on, and are joined.
    """
    by_pattern: dict[str, dict[str, list[Frame]]] = defaultdict(lambda: defaultdict(list))
    for frame, name in names.items():
        folder, _, stem = name.rpartition("/")
        by_pattern[f"{folder}/{NUMBER.sub('0', stem)}"][LAST_NUMBER.sub("", name)].append(frame)
    found = []
    for groups in (list(pattern.values()) for pattern in by_pattern.values()):
        whole = [frame for group in groups for frame in group]
        joints = [(before[-1], after[0]) for before, after in pairwise(groups)]
        found += [whole] if joints and _are_close(joints, whole) else groups
    return found


def is_footage(frames: Sequence[Frame]) -> bool:
    """Whether frames in this order are moments of a video."""
    return len(frames) > 1 and _are_close(pairwise(frames), frames)


def _are_close(pairs: Iterable[tuple[Frame, Frame]], frames: Sequence[Frame]) -> bool:
    half = len(frames) // 2
    distant = _median_distance(zip(frames, [*frames[half:], *frames[:half]], strict=True))
    return _median_distance(pairs) < max(SAME_VIEW, FOOTAGE_CONTRAST * distant)


def _median_distance(pairs: Iterable[tuple[Frame, Frame]]) -> float:
    differences = np.array([one.thumbnail - other.thumbnail for one, other in pairs])
    return float(np.median(np.sqrt(np.mean(differences**2, axis=1))))


def are_spaced_out(frames: Sequence[Frame], names: Mapping[Frame, str]) -> bool:
    """Whether frames were picked from footage: none follows the last by number or by look."""
    numbers = [int(number) for frame in frames for number in LAST_NUMBER.findall(names[frame])]
    skipping = len(numbers) == len(frames) and all(abs(b - a) > 1 for a, b in pairwise(numbers))
    return skipping and all(_median_distance([pair]) >= SAME_VIEW for pair in pairwise(frames))


def scenes(frames: Sequence[Frame], copies_only: bool = False) -> list[list[Frame]]:
    """Groups near-duplicates by their content alone. Each group runs from one end to the other."""
    from scipy.sparse import coo_array, csgraph

    if not frames:
        return []
    signatures = Signatures.of(frames)
    matches = match(signatures, signatures)
    kept = matches.is_copy | (not copies_only)
    lengths = np.maximum(1 - matches.similarity[kept], 1e-6)
    graph = coo_array((lengths, tuple(matches.pairs[kept].T)), (len(frames),) * 2).tocsr()
    scene = csgraph.connected_components(graph, directed=False)[1]

    def along(ends: np.ndarray) -> np.ndarray:
        starts = ends[np.unique(scene[ends], return_index=True)[1]]
        return csgraph.dijkstra(graph, directed=False, indices=starts, min_only=True).argsort()

    # The frame farthest from any one of its scene is an end of that scene.
    groups: list[list[Frame]] = [[] for _ in range(scene.max() + 1)]
    for index in along(along(np.arange(len(frames)))[::-1]):
        groups[scene[index]].append(frames[index])
    return groups


def clips_and_scenes(names: Mapping[Frame, str]) -> tuple[list[list[Frame]], list[list[Frame]]]:
    """The footage that names put in order, and all other frames grouped by their content."""
    groups = sequences(names)
    # Names that share no pattern may still sort in the order of time.
    loose = [group[0] for group in groups if len(group) == 1]
    clips = list(filter(is_footage, [*(group for group in groups if len(group) > 1), loose]))
    in_clips = {frame for clip in clips for frame in clip}
    return clips, scenes([frame for frame in names if frame not in in_clips])
