"""The training loss: cross-entropy, and soft Dice over the batch and in small windows."""

from collections.abc import Sequence
from dataclasses import dataclass

import tensorflow as tf

from data_tools import Dataset
from data_tools.class_matching import is_catch_all
from data_tools.classes import IGNORE
from marineseg.config.recipes import Recipe
from marineseg.training.replicas import over_all_devices

WINDOW = 32
# In pixels. It keeps a sliver of an object at a window's edge from counting as a whole one.
DICE_SMOOTHING = 4.0
SMALLEST_OBJECT = 16.0
TEMPERATURE = 2.0
# Enough to keep the sea of a set of ships from becoming the buoys of another.
LIKELIEST_WEIGHT = 0.1


@dataclass(frozen=True)
class PartialLabel:
    """Pixels of mask value `value` are one of `classes`, and `likeliest` if nothing else tells."""

    value: int
    classes: tuple[int, ...]
    likeliest: int | None = None


def segmentation_loss(
    masks: tf.Tensor, logits: tf.Tensor, recipe: Recipe, partial: Sequence[PartialLabel] = ()
) -> tf.Tensor:
    """The loss of the whole batch, however it is shared out. Ignored pixels count in no term.

    Dice over the batch makes a rare class weigh as much as the sea. Dice in each window makes
    a far ship weigh as much as a like stretch of a near one's outline.
    """
    labels, logits = tf.cast(masks, tf.int32), classes_first(logits)
    truth = tf.stack([tf.cast(labels == index, tf.float32) for index in range(logits.shape[0])])
    counted = tf.cast(labels != IGNORE, tf.float32)
    log_probabilities = log_softmax(logits)
    cross_entropy = -tf.reduce_sum(truth * log_probabilities, axis=0)
    known = counted
    for label in partial:
        where = tf.cast(labels == label.value, tf.float32)
        candidates = tf.stack([log_probabilities[index] for index in label.classes])
        cross_entropy -= where * tf.reduce_logsumexp(candidates, axis=0)
        if label.likeliest is not None:
            cross_entropy -= where * LIKELIEST_WEIGHT * log_probabilities[label.likeliest]
        is_candidate = [float(index in label.classes) for index in range(logits.shape[0])]
        known -= where * tf.reshape(is_candidate, (-1, 1, 1, 1))
    if recipe.focal:
        cross_entropy *= tf.maximum(1 - tf.exp(-cross_entropy), 1e-6) ** recipe.focal
    loss = total(cross_entropy) / tf.maximum(total(counted), 1)
    probabilities = tf.exp(log_probabilities) * known
    terms = probabilities * truth, probabilities, truth, tf.cast(probabilities > 0.5, tf.float32)
    sums = list(map(_window_sums, terms))
    if recipe.dice:
        loss += recipe.dice * _mean_over_classes(*_dice(*(total(term, 1) for term in sums)))
    if recipe.local_dice:
        loss += recipe.local_dice * _mean_over_classes(*(total(term, 1) for term in _dice(*sums)))
    return loss


def outline_loss(masks: tf.Tensor, logits: tf.Tensor, recipe: Recipe) -> tf.Tensor:
    """For one channel of logits, which should be high where two classes meet."""
    labels = tf.cast(masks, tf.float32)[..., None]
    highest, lowest = (sign * tf.nn.max_pool2d(sign * labels, 3, 1, "SAME") for sign in (1, -1))
    outlines = tf.where(highest == IGNORE, IGNORE, tf.cast(highest != lowest, tf.int32))
    return segmentation_loss(outlines[..., 0], tf.concat([0 * logits, logits], -1), recipe)


def distillation_loss(taught: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
    """The mean divergence from a teacher's softened probabilities (Hinton et al., 2015)."""
    theirs, own = (log_softmax(classes_first(x) / TEMPERATURE) for x in (taught, logits))
    divergence = tf.reduce_sum(tf.exp(theirs) * (theirs - own), axis=0)
    return TEMPERATURE**2 * total(divergence) / total(tf.cast(tf.size(divergence), tf.float32))


def total(x: tf.Tensor, axis: int | None = None) -> tf.Tensor:
    return over_all_devices(tf.reduce_sum(x, axis))


def classes_first(logits: tf.Tensor) -> tf.Tensor:
    """With the classes first, every sum runs along long rows."""
    return tf.transpose(logits, (3, 0, 1, 2))


def log_softmax(maps: tf.Tensor) -> tf.Tensor:
    shifted = maps - tf.stop_gradient(tf.reduce_max(maps, axis=0))
    return shifted - tf.math.log(tf.reduce_sum(tf.exp(shifted), axis=0))


def _window_sums(maps: tf.Tensor) -> tf.Tensor:
    """[class, window]. Products with 0/1 matrices, whose gradients need no tiling."""
    classes, _, height, width = maps.shape
    rows, columns = (tf.one_hot(tf.range(n) // WINDOW, -(-n // WINDOW)) for n in (height, width))
    across = tf.reshape(maps, (-1, width)) @ columns
    sums = tf.matmul(rows, tf.reshape(across, (-1, height, columns.shape[1])), transpose_a=True)
    return tf.reshape(sums, (classes, -1))


def _dice(
    overlap: tf.Tensor, predicted: tf.Tensor, labelled: tf.Tensor, claimed: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """The weighted shortfall and the weight, which is zero unless a class is labelled or claimed.

    Windows that hold less of it weigh more, so a far ship or a false speck is not drowned out.
    """
    shortfall = 1 - (2 * overlap + DICE_SMOOTHING) / (predicted + labelled + DICE_SMOOTHING)
    extent = tf.maximum(labelled, tf.stop_gradient(claimed))
    weights = tf.sign(extent) * tf.math.rsqrt(tf.maximum(extent, SMALLEST_OBJECT))
    return shortfall * weights, weights


def _mean_over_classes(shortfalls: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    by_class = tf.math.divide_no_nan(shortfalls, weights)
    return tf.reduce_sum(by_class) / tf.maximum(tf.reduce_sum(tf.sign(weights)), 1)


def partial_labels(dataset: Dataset) -> list[PartialLabel]:
    return [
        PartialLabel(value, ids, next((n for n in ids if is_catch_all(dataset.classes[n])), None))
        for value, ids in dataset.partial_labels.items()
    ]
