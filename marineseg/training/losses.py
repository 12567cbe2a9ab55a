"""The training loss."""

import tensorflow as tf

from data_tools.classes import IGNORE

DICE_SMOOTHING = 1.0


def segmentation_loss(masks: tf.Tensor, logits: tf.Tensor, dice: float, focal: float) -> tf.Tensor:
    """Cross-entropy with focal exponent `focal`, plus `dice` times the soft Dice loss.

    Dice is pooled over the batch and averaged over the classes in it, so a class of a few
    pixels weighs as much as the sea. Ignored pixels count in neither.
    """
    classes = logits.shape[-1]
    labels = tf.reshape(tf.cast(masks, tf.int32), [-1])
    # With classes first, every reduction runs along long rows.
    logits = tf.transpose(tf.reshape(logits, [-1, classes]))
    truth = tf.cast(labels == tf.range(classes)[:, None], tf.float32)
    counted = tf.cast(labels != IGNORE, tf.float32)
    log_chances = logits - tf.reduce_logsumexp(logits, axis=0)
    log_right = tf.reduce_sum(truth * log_chances, axis=0)
    surprise = -log_right
    if focal:
        surprise *= tf.maximum(1 - tf.exp(log_right), 1e-6) ** focal
    loss = tf.reduce_sum(surprise) / tf.maximum(tf.reduce_sum(counted), 1)
    if not dice:
        return loss
    chances = tf.exp(log_chances) * counted
    areas = tf.reduce_sum(truth, axis=1)
    overlap = 2 * tf.reduce_sum(chances * truth, axis=1) + DICE_SMOOTHING
    shortfall = 1 - overlap / (tf.reduce_sum(chances, axis=1) + areas + DICE_SMOOTHING)
    present = tf.sign(areas)
    return loss + dice * tf.reduce_sum(shortfall * present) / tf.maximum(tf.reduce_sum(present), 1)
