"""The `tf.data` pipeline that feeds training."""

from functools import partial

import tensorflow as tf

from data_tools.sampling.box_targets import MAPS
from data_tools.sampling.sampler import Sampler

# Fixed, since a tuned depth could grow until it takes half of the memory.
BATCHES_AHEAD = 4


def training_batches(
    sampler: Sampler, first_step: int = 0, shard: tuple[int, int] = (0, 1)
) -> tf.data.Dataset:
    """Endless (images, masks) batches. Starting at step n gives what step n always gives.

    `shard` is a device's number and the count of devices. Only its share is loaded.
    """
    share = sampler.share(*shard)
    shape, draw = (len(share), *sampler.shape[1:]), partial(sampler.batch, share=share)
    label_type, maps = (tf.int32, (MAPS,)) if sampler.has_boxes else (tf.uint8, ())

    def load(step: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        images, masks = tf.numpy_function(draw, [step], (tf.float32, label_type))
        channels = sampler.cache.dataset.channels
        return tf.ensure_shape(images, (*shape, channels)), tf.ensure_shape(masks, shape + maps)

    steps = tf.data.Dataset.counter(first_step)
    # With nothing to tune, the tuner's thread would only delay the stream's closing.
    options = tf.data.Options()
    options.autotune.enabled = False
    batches = steps.map(load, num_parallel_calls=BATCHES_AHEAD).prefetch(BATCHES_AHEAD)
    return batches.with_options(options)
