"""The learning rate: the recipe's schedule, and what a user's callbacks make of it."""

import math
from collections.abc import Sequence

import keras
import numpy as np

from marineseg.config.recipes import Recipe
from marineseg.training.state import State

POLY_POWER = 0.9
# The schedule never gives exactly zero, so that a callback's change is always a ratio of it.
MIN_RATE_SHARE = 1e-3


def learning_rate(recipe: Recipe, done: float) -> float:
    """The rate when the share `done` of the budget is spent."""
    left = max(1 - done, 0)
    share = left**POLY_POWER if recipe.schedule == "poly" else math.sin(left * math.pi / 2) ** 2
    if done < recipe.warmup:
        share *= 0.1 + 0.9 * done / recipe.warmup
    return recipe.learning_rate * max(share, MIN_RATE_SHARE)


class Schedule:
    """A `LearningRateScheduler` among the user's `callbacks` replaces the recipe's schedule.

    A rate that any other sets is used as it is, and the schedule goes on in proportion.
    """

    def __init__(
        self,
        recipe: Recipe,
        optimizer: keras.optimizers.Optimizer,
        callbacks: Sequence[keras.callbacks.Callback],
    ) -> None:
        self._recipe, self._optimizer = recipe, optimizer
        self._is_watched = bool(callbacks)
        scheduler = keras.callbacks.LearningRateScheduler
        self._is_replaced = any(isinstance(one, scheduler) for one in callbacks)
        self._last = self._read()

    def set_rate(self, done: float, state: State) -> float:
        """Reading it makes a GPU wait, so that is done only where a callback may have set it."""
        current = self._read() if self._is_watched else self._last
        if self._is_replaced:
            return current
        planned = learning_rate(self._recipe, done)
        if current != self._last:
            state.rate_factor = current / planned
        self._optimizer.learning_rate = self._last = float(np.float32(state.rate_factor * planned))
        return self._last

    def _read(self) -> float:
        return float(self._optimizer.learning_rate.numpy())
