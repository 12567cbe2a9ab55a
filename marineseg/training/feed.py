"""Streams each device's share of the batches, and makes them smaller if they do not fit."""

import math
import time
from typing import Any

from data_tools import InputError
from data_tools.sampling.pipeline import training_batches
from data_tools.sampling.sampler import Sampler
from marineseg.config.recipes import Recipe
from marineseg.runtime.startup import log
from marineseg.training.auto_size import size_for_replicas
from marineseg.training.replicas import Replicas
from marineseg.training.state import State


class Feed:
    def __init__(self, sampler: Sampler, recipe: Recipe, replicas: Replicas, state: State) -> None:
        self.sampler = sampler
        self._recipe, self._replicas, self._state = recipe, replicas, state
        self._shares: dict[int, Any] = {}
        if state.batch_size:
            self._resize(state.batch_size)

    @property
    def steps_per_epoch(self) -> int:
        return math.ceil(len(self.sampler.cache) / self.sampler.batch_size)

    def next(self) -> Any:
        """The batch of the state's step, on the devices."""
        replicas, state = self._replicas, self._state
        self._shares = self._shares or {
            number: iter(training_batches(self.sampler, state.step, (number, replicas.size), name))
            for number, name in zip(replicas.local, replicas.devices, strict=True)
        }
        started = time.perf_counter()
        batch = replicas.distribute(lambda number: next(self._shares[number]))
        state.waited_seconds += time.perf_counter() - started
        return batch

    def halve(self) -> None:
        """Keeps the place in the epoch. Workers could not agree on it in the middle of a step."""
        state, batch, steps = self._state, self.sampler.batch_size, self.steps_per_epoch
        if batch < 2 * self._replicas.size or self._replicas.workers > 1:
            raise InputError(
                f"The device ran out of memory with a batch of {batch}. Start again with a smaller "
                "--batch-size, --size or --set crop."
            )
        log.warning("Out of memory with a batch of %d, so going on with %d", batch, batch // 2)
        self.close()
        self._resize(batch // 2)
        state.batch_size, state.step = batch // 2, state.step * self.steps_per_epoch // steps

    def close(self) -> None:
        self._shares = {}

    def _resize(self, batch: int) -> None:
        asked = self._recipe.model_copy(update={"batch_size": batch})
        mosaic = size_for_replicas(asked, self._replicas.size, grow_batch=False).mosaic
        self.sampler = self.sampler.with_batch(batch, mosaic)
