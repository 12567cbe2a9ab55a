"""From frames to training batches: the cache, augmentation, the sampler and `tf.data`."""
