"""The `tf.data` pipeline that feeds training."""

import math
import os
from functools import partial

import tensorflow as tf

from data_tools.sampling.sampler import Sampler

# Bounded, since a tuned depth could grow until it takes half of the memory.
MOST_THREADS, BATCHES_AHEAD = 16, 2
# In pixels. Threads work side by side only inside OpenCV, and on small crops just take turns.
CROP_A_THREAD = 128 * 128


def training_batches(
    sampler: Sampler, first_step: int = 0, shard: tuple[int, int] = (0, 1), device: str = "CPU:0"
) -> tf.data.Dataset:
    """Endless batches of the sampler. Starting at step n gives what step n always gives.

    `shard` is a device's number and the count of devices. Only its share is loaded, and
    is copied to `device` ahead of its step.
    """
    share = sampler.share(*shard)
    draw = partial(sampler.batch, share=share)
    example = draw(first_step)

    def load(step: tf.Tensor) -> tuple[tf.Tensor, ...]:
        arrays = tf.numpy_function(draw, [step], [one.dtype for one in example])
        return tuple(map(tf.ensure_shape, arrays, (one.shape for one in example)))

    steps = tf.data.Dataset.counter(first_step)
    # With nothing to tune, the tuner's thread would only delay the stream's closing.
    options = tf.data.Options()
    options.autotune.enabled = False
    threads = min(os.cpu_count() or 1, MOST_THREADS, math.prod(sampler.crop) // CROP_A_THREAD or 1)
    batches = steps.map(load, threads).prefetch(BATCHES_AHEAD).with_options(options)
    if device.endswith("CPU:0"):
        return batches
    return batches.apply(tf.data.experimental.prefetch_to_device(device, BATCHES_AHEAD))
