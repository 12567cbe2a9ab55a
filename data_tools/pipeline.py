"""The `tf.data` pipeline that feeds training."""

import tensorflow as tf

from data_tools.sampler import Sampler

# Fixed, since a tuned depth could grow until it takes half of the memory.
BATCHES_AHEAD = 4


def training_batches(sampler: Sampler, first_step: int = 0) -> tf.data.Dataset:
    """Endless (images, masks) batches. Starting at step n gives what step n always gives."""
    shape = sampler.shape

    def load(step: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        images, masks = tf.numpy_function(sampler.batch, [step], (tf.float32, tf.uint8))
        channels = sampler.cache.dataset.channels
        return tf.ensure_shape(images, (*shape, channels)), tf.ensure_shape(masks, shape)

    steps = tf.data.Dataset.counter(first_step)
    # With nothing to tune, the tuner's thread would only delay the stream's closing.
    options = tf.data.Options()
    options.autotune.enabled = False
    batches = steps.map(load, num_parallel_calls=BATCHES_AHEAD).prefetch(BATCHES_AHEAD)
    return batches.with_options(options)
