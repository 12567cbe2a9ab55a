"""The training loss: cross-entropy, and soft Dice over the batch and in small windows."""

import tensorflow as tf

from data_tools.classes import IGNORE
from marineseg.recipes import Recipe

WINDOW = 32
# In pixels. It keeps a sliver of an object at a window's edge from counting as a whole one.
DICE_SMOOTHING = 4.0
SMALLEST_OBJECT = 16.0
TEMPERATURE = 2.0


def segmentation_loss(masks: tf.Tensor, logits: tf.Tensor, recipe: Recipe) -> tf.Tensor:
    """Ignored pixels count in no term.

    Dice over the batch makes a rare class weigh as much as the sea. Dice in each window makes
    a far ship weigh as much as a like stretch of a near one's outline.
    """
    labels, logits = tf.cast(masks, tf.int32), _planes(logits)
    truth = tf.stack([tf.cast(labels == index, tf.float32) for index in range(logits.shape[0])])
    counted = tf.cast(labels != IGNORE, tf.float32)
    log_chances = _log_softmax(logits)
    surprise = -tf.reduce_sum(truth * log_chances, axis=0)
    if recipe.focal:
        surprise *= tf.maximum(1 - tf.exp(-surprise), 1e-6) ** recipe.focal
    loss = tf.reduce_sum(surprise) / tf.maximum(tf.reduce_sum(counted), 1)
    chances = tf.exp(log_chances) * counted
    terms = chances * truth, chances, truth, tf.cast(chances > 0.5, tf.float32)
    sums = list(map(_window_sums, terms))
    if recipe.dice:
        loss += recipe.dice * _dice(*(tf.reduce_sum(term, axis=1, keepdims=True) for term in sums))
    if recipe.local_dice:
        loss += recipe.local_dice * _dice(*sums)
    return loss


def distillation_loss(taught: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
    """The mean divergence from a teacher's softened probabilities (Hinton et al., 2015)."""
    theirs, own = (_log_softmax(_planes(x) / TEMPERATURE) for x in (taught, logits))
    return TEMPERATURE**2 * tf.reduce_mean(tf.reduce_sum(tf.exp(theirs) * (theirs - own), axis=0))


def _planes(logits: tf.Tensor) -> tf.Tensor:
    """With the classes first, every sum runs along long rows."""
    return tf.transpose(logits, (3, 0, 1, 2))


def _log_softmax(planes: tf.Tensor) -> tf.Tensor:
    shifted = planes - tf.stop_gradient(tf.reduce_max(planes, axis=0))
    return shifted - tf.math.log(tf.reduce_sum(tf.exp(shifted), axis=0))


def _window_sums(planes: tf.Tensor) -> tf.Tensor:
    """[class, window]. Products with 0/1 matrices, whose gradients need no tiling."""
    classes, _, height, width = planes.shape
    rows, columns = (tf.one_hot(tf.range(n) // WINDOW, -(-n // WINDOW)) for n in (height, width))
    across = tf.reshape(planes, (-1, width)) @ columns
    sums = tf.matmul(rows, tf.reshape(across, (-1, height, columns.shape[1])), transpose_a=True)
    return tf.reshape(sums, (classes, -1))


def _dice(
    overlap: tf.Tensor, predicted: tf.Tensor, labelled: tf.Tensor, claimed: tf.Tensor
) -> tf.Tensor:
    """Averaged over the windows where a class is labelled or claimed, and then over classes.

    Windows that hold less of it weigh more, so a far ship or a false speck is not drowned out.
    """
    shortfall = 1 - (2 * overlap + DICE_SMOOTHING) / (predicted + labelled + DICE_SMOOTHING)
    extent = tf.maximum(labelled, tf.stop_gradient(claimed))
    weights = tf.sign(extent) * tf.math.rsqrt(tf.maximum(extent, SMALLEST_OBJECT))
    windows = tf.reduce_sum(weights, axis=1)
    by_class = tf.math.divide_no_nan(tf.reduce_sum(shortfall * weights, axis=1), windows)
    return tf.reduce_sum(by_class) / tf.maximum(tf.reduce_sum(tf.sign(windows)), 1)
