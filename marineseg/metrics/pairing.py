"""Pairs two lists one to one."""

import numpy as np


def best_pairs(scores: np.ndarray, allowed: np.ndarray) -> dict[int, int]:
    """The column of each row that gets one. The highest scores are paired first."""
    pairs: dict[int, int] = {}
    taken = set()
    candidates = zip(scores[allowed].tolist(), np.argwhere(allowed).tolist(), strict=True)
    for _, (row, column) in sorted(candidates, reverse=True):
        if row not in pairs and column not in taken:
            pairs[row] = column
            taken.add(column)
    return pairs
