"""The training loss: cross-entropy, and soft Dice over the batch and in small windows."""

import tensorflow as tf

from data_tools.classes import IGNORE
from marineseg.recipes import Recipe

WINDOW = 32
# In pixels. It keeps a sliver of an object at a window's edge from counting as a whole one.
DICE_SMOOTHING = 4.0
SMALLEST_OBJECT = 16.0


def segmentation_loss(masks: tf.Tensor, logits: tf.Tensor, recipe: Recipe) -> tf.Tensor:
    """Ignored pixels count in no term.

    Dice over the batch makes a rare class weigh as much as the sea. Dice in each window makes
    a far ship weigh as much as a like stretch of a near one's outline.
    """
    labels = _by_window(tf.cast(masks, tf.int32)[..., None], IGNORE)
    logits = _by_window(logits, 0)
    truth = tf.cast(labels == tf.range(logits.shape[0])[:, None, None], tf.float32)
    counted = tf.cast(labels != IGNORE, tf.float32)
    log_chances = logits - tf.reduce_logsumexp(logits, axis=0)
    surprise = -tf.reduce_sum(truth * log_chances, axis=0)
    if recipe.focal:
        surprise *= tf.maximum(1 - tf.exp(-surprise), 1e-6) ** recipe.focal
    loss = tf.reduce_sum(surprise) / tf.maximum(tf.reduce_sum(counted), 1)
    chances = tf.exp(log_chances) * counted
    terms = chances * truth, chances, truth, tf.cast(chances > 0.5, tf.float32)
    sums = [tf.reduce_sum(term, axis=2) for term in terms]
    if recipe.dice:
        loss += recipe.dice * _dice(*(tf.reduce_sum(term, axis=1, keepdims=True) for term in sums))
    if recipe.local_dice:
        loss += recipe.local_dice * _dice(*sums)
    return loss


def _by_window(x: tf.Tensor, outside: int) -> tf.Tensor:
    """[channel, window, pixel]. With channels first, every reduction runs along long rows."""
    _, height, width, channels = x.shape
    margins = [[0, 0], [0, -height % WINDOW], [0, -width % WINDOW], [0, 0]]
    x = tf.pad(x, margins, constant_values=outside)
    x = tf.reshape(x, (-1, WINDOW, x.shape[2] // WINDOW, WINDOW, channels))
    return tf.reshape(tf.transpose(x, (4, 0, 2, 1, 3)), (channels, -1, WINDOW**2))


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
