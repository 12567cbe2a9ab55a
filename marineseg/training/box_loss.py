"""The loss inside boxes, where no pixel's class is known."""

import tensorflow as tf

from data_tools.classes import IGNORE
from data_tools.sampling import box_targets as maps
from marineseg.training.losses import classes_first, log_softmax, total

# Chosen on validation frames of large ships and of far ones.
AFFINITY_WEIGHT = 14.0
# Where boxes cover less of a batch than this, they weigh less, or specks would pass for ships.
FULL_SHARE = 0.25
# Pixels this far apart are compared, and are alike within about this standardised difference.
NEIGHBOUR_STEP, COLOUR_SPREAD = 3, 0.1
# A far ship hardly differs from the sea in colour, so affinity fades in boxes thinner than this.
FULL_AFFINITY_SIDE = 40


def box_loss(
    targets: tf.Tensor, images: tf.Tensor, logits: tf.Tensor, fill_weight: float
) -> tf.Tensor:
    """An object is in each row and column of its box, and most likely in the middle."""
    mask, box_class, rows, columns, centrality, side = tf.unstack(targets, axis=-1)
    is_class = tf.stack([tf.cast(box_class == n, tf.float32) for n in range(logits.shape[-1])])
    own = tf.reduce_sum(is_class * log_softmax(classes_first(logits)), axis=0)
    unknown = tf.cast((box_class != maps.NONE) & (mask == IGNORE), tf.float32)
    bags = own.shape.num_elements() // 2
    best = tf.maximum(*(tf.math.unsorted_segment_max(own, ids, bags) for ids in (rows, columns)))
    is_bag = best > tf.float32.min
    tightness = _mean(-tf.where(is_bag, best, 0.0), tf.cast(is_bag, tf.float32))
    fill = _mean(-own, unknown * (tf.cast(centrality, tf.float32) / maps.FULL_CENTRALITY) ** 2)
    trust = tf.minimum(tf.cast(side, tf.float32) / FULL_AFFINITY_SIDE, 1) ** 2 * unknown
    in_frame = tf.maximum(unknown, tf.cast(mask != IGNORE, tf.float32))
    affinity = _affinity(tf.exp(own) * unknown, trust, in_frame, images)
    share = tf.minimum(_mean(unknown, in_frame) / FULL_SHARE, 1)
    return share * (tightness + fill_weight * fill + AFFINITY_WEIGHT * affinity)


def _affinity(
    inside: tf.Tensor, trust: tf.Tensor, in_frame: tf.Tensor, images: tf.Tensor
) -> tf.Tensor:
    """Neighbours of one colour share a class (Tian et al., BoxInst, CVPR 2021).

    `inside` is the probability of the box's class, and 0 beyond the box.
    """
    costs, weights = [], []
    for axis in (1, 2):
        distance = tf.reduce_mean(tf.math.squared_difference(*_neighbours(images, axis)), axis=-1)
        alike = tf.exp(-distance / (2 * COLOUR_SPREAD**2)) * tf.minimum(
            *_neighbours(in_frame, axis)
        )
        first, second = _neighbours(inside, axis)
        same = first * second + (1 - first) * (1 - second)
        trusted = tf.maximum(*_neighbours(trust, axis))
        costs.append(-total(alike * trusted * tf.math.log(tf.maximum(same, 1e-4))))
        weights.append(total(alike * tf.sign(trusted)))
    return sum(costs) / tf.maximum(sum(weights), 1)


def _neighbours(x: tf.Tensor, axis: int) -> tuple[tf.Tensor, tf.Tensor]:
    before = (slice(None),) * axis
    return x[*before, NEIGHBOUR_STEP:], x[*before, :-NEIGHBOUR_STEP]


def _mean(values: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    return total(values * weights) / tf.maximum(total(weights), 1)
