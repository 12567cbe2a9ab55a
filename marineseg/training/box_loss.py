"""The loss inside boxes, where no pixel's class is known."""

import os

import tensorflow as tf

from data_tools.classes import IGNORE
from data_tools.sampling import box_targets as maps
from marineseg.training.losses import classes_first, log_softmax, total

TIGHTNESS = float(os.environ.get("T", 0.3))
FILL = float(os.environ.get("F", 0.3))
AFFINITY = float(os.environ.get("A", 0.3))
# Pixels this far apart are compared, and count as alike within about this standardised distance.
NEIGHBOUR_STEP, COLOUR_SPREAD = int(os.environ.get("N", 3)), float(os.environ.get("C", 0.15))


def box_loss(targets: tf.Tensor, images: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
    """Each row and column of a box holds its object, its middle most likely, and alike
    neighbours share their class (Tian et al., BoxInst, CVPR 2021)."""
    mask, box_class, rows, columns, centrality = tf.unstack(targets, axis=-1)
    log_probabilities = log_softmax(classes_first(logits))
    is_class = tf.stack([tf.cast(box_class == n, tf.float32) for n in range(logits.shape[-1])])
    own = tf.reduce_sum(is_class * log_probabilities, axis=0)
    unknown = tf.cast((box_class != maps.NONE) & (mask == IGNORE), tf.float32)
    bags = own.shape.num_elements() // 2
    best = tf.maximum(*(tf.math.unsorted_segment_max(own, ids, bags) for ids in (rows, columns)))
    is_bag = best > tf.float32.min
    tightness = -total(tf.where(is_bag, best, 0.0)) / tf.maximum(
        total(tf.cast(is_bag, tf.float32)), 1
    )
    weights = unknown * (tf.cast(centrality, tf.float32) / maps.FULL_CENTRALITY) ** 2
    fill = -total(weights * own) / tf.maximum(total(weights), 1)
    inside = tf.exp(own) * unknown
    return TIGHTNESS * tightness + FILL * fill + AFFINITY * _affinity(inside, unknown, mask, images)


def _affinity(
    inside: tf.Tensor, unknown: tf.Tensor, mask: tf.Tensor, images: tf.Tensor
) -> tf.Tensor:
    """`inside` is the probability of the box's class, and 0 beyond the box."""
    usable = tf.maximum(unknown, tf.cast(mask != IGNORE, tf.float32))
    cost = count = tf.constant(0.0)
    for axis in (1, 2):

        def pair(x: tf.Tensor, axis: int = axis) -> tuple[tf.Tensor, tf.Tensor]:
            before = (slice(None),) * axis
            return x[*before, NEIGHBOUR_STEP:], x[*before, :-NEIGHBOUR_STEP]

        distance = tf.reduce_mean(tf.math.squared_difference(*pair(images)), axis=-1)
        weights = tf.maximum(*pair(unknown)) * tf.minimum(*pair(usable))
        alike = weights * tf.exp(-distance / (2 * COLOUR_SPREAD**2))
        first, second = pair(inside)
        same = first * second + (1 - first) * (1 - second)
        cost -= total(alike * tf.math.log(tf.maximum(same, 1e-4)))
        count += total(alike)
    return cost / tf.maximum(count, 1)
