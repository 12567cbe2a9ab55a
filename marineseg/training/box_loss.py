"""The loss inside boxes, where no pixel's class is known."""

import numpy as np
from keras import ops

from blocks_tf.layer import Tensor
from blocks_tf.losses import classes_first, log_softmax, ones_where
from data_tools.classes import IGNORE
from data_tools.sampling import box_targets as maps
from marineseg.training.replicas import total

# Chosen on validation frames of large ships and of far ones.
AFFINITY_WEIGHT = 14.0
# Where boxes cover less of a batch than this, they weigh less, or specks would pass for ships.
FULL_SHARE = 0.25
# Pixels this far apart are compared, and are alike within about this standardised difference.
NEIGHBOUR_STEP, COLOUR_SPREAD = 3, 0.1
# A far ship hardly differs from the sea in colour, so affinity fades in boxes thinner than this.
FULL_AFFINITY_SIDE = 40


def box_loss(targets: Tensor, images: Tensor, logits: Tensor, fill_weight: float) -> Tensor:
    """An object is in each row and column of its box, and most likely in the middle."""
    mask, box_class, rows, columns, centrality, side = ops.unstack(targets, axis=-1)
    is_class = ops.stack([ones_where(box_class == n) for n in range(logits.shape[-1])])
    own = ops.sum(is_class * log_softmax(classes_first(logits)), axis=0)
    unknown = ones_where((box_class != maps.NONE) & (mask == IGNORE))
    flat = ops.ravel(own)
    bags = (ops.segment_max(flat, ops.ravel(ids), flat.shape[0] // 2) for ids in (rows, columns))
    best = ops.maximum(*bags)
    is_bag = best > np.finfo(np.float32).min
    tightness = _mean(-ops.where(is_bag, best, 0.0), ones_where(is_bag))
    fill = _mean(-own, unknown * (ops.cast(centrality, "float32") / maps.FULL_CENTRALITY) ** 2)
    trust = ops.minimum(ops.cast(side, "float32") / FULL_AFFINITY_SIDE, 1) ** 2 * unknown
    in_frame = ops.maximum(unknown, ones_where(mask != IGNORE))
    affinity = _affinity(ops.exp(own) * unknown, trust, in_frame, images)
    share = ops.minimum(_mean(unknown, in_frame) / FULL_SHARE, 1)
    return share * (tightness + fill_weight * fill + AFFINITY_WEIGHT * affinity)


def _affinity(inside: Tensor, trust: Tensor, in_frame: Tensor, images: Tensor) -> Tensor:
    """Neighbours of one colour share a class (Tian et al., BoxInst, CVPR 2021).

    `inside` is the probability of the box's class, and 0 beyond the box.
    """
    costs, weights = [], []
    for axis in (1, 2):
        distance = ops.mean(ops.square(ops.subtract(*_neighbours(images, axis))), axis=-1)
        alike = ops.exp(-distance / (2 * COLOUR_SPREAD**2)) * ops.minimum(
            *_neighbours(in_frame, axis)
        )
        first, second = _neighbours(inside, axis)
        same = first * second + (1 - first) * (1 - second)
        trusted = ops.maximum(*_neighbours(trust, axis))
        costs.append(-total(alike * trusted * ops.log(ops.maximum(same, 1e-4))))
        weights.append(total(alike * ops.sign(trusted)))
    return sum(costs) / ops.maximum(sum(weights), 1)


def _neighbours(x: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    before = (slice(None),) * axis
    return x[*before, NEIGHBOUR_STEP:], x[*before, :-NEIGHBOUR_STEP]


def _mean(values: Tensor, weights: Tensor) -> Tensor:
    return total(values * weights) / ops.maximum(total(weights), 1)
