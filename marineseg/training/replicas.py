"""The devices and machines that train together. One device is a single replica."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
import tensorflow as tf

from marineseg.runtime.errors import Diverged, Interrupted


@cache
def usual_strategy() -> tf.distribute.Strategy:
    """The cluster in `TF_CONFIG`, or else every local device."""
    if os.environ.get("TF_CONFIG"):
        return tf.distribute.MultiWorkerMirroredStrategy()
    devices = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
    if len(devices) > 1:
        return tf.distribute.MirroredStrategy([device.name for device in devices])
    return tf.distribute.get_strategy()


class Replicas:
    """`size` counts the devices of all workers, and `local` numbers those of this one."""

    def __init__(self, strategy: tf.distribute.Strategy | None = None) -> None:
        self.strategy = strategy or usual_strategy()
        self.size = self.strategy.num_replicas_in_sync
        numbers = self.distribute(lambda device: device)
        self.local = [int(number) for number in self.strategy.experimental_local_results(numbers)]
        self.workers = self.size // len(self.local)
        self.worker = self.local[0] // len(self.local)
        self.is_chief = self.worker == 0
        self._add_up = tf.function(lambda values: self.strategy.reduce("SUM", values, axis=None))

    def distribute(self, value_for: Callable[[int], Any]) -> Any:
        """A value for each local device, given its number."""
        return self.strategy.experimental_distribute_values_from_function(
            lambda context: value_for(context.replica_id_in_sync_group)
        )

    @property
    def devices(self) -> Sequence[str]:
        """The name of each local device."""
        if self.size > 1:
            return self.strategy.extended.worker_devices
        return [(tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices())[0].name]

    def gather(self, numbers: Sequence[float] | np.ndarray) -> np.ndarray:
        """A row of float64 from each worker, the chief's first. It waits until all have called."""
        rows = np.zeros((self.workers, len(numbers)))
        rows[self.worker] = numbers
        if self.workers == 1:
            return rows
        own = self.distribute(lambda device: tf.constant(rows * (device == self.local[0])))
        return self._add_up(own).numpy()

    @contextmanager
    def leaving_together(self) -> Iterator[None]:
        """A worker that left while the chief was still writing would look lost, and stop it."""
        try:
            yield
        except (Interrupted, Diverged):
            self.gather([0])
            raise
        self.gather([0])


def total(share: tf.Tensor, axis: int | None = None) -> tf.Tensor:
    """Inside a step, a sum over every device's share. Each keeps the gradient of its own part."""
    x, context = tf.reduce_sum(share, axis), tf.distribute.get_replica_context()
    if context.num_replicas_in_sync == 1:
        return x
    return x + tf.stop_gradient(context.all_reduce("SUM", x) - x)
