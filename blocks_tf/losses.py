"""The training loss: cross-entropy, and soft Dice over the batch and in small windows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import keras
from keras import ops

from blocks_tf import IGNORE
from blocks_tf.layer import Tensor, register

WINDOW = 32
# In pixels. It keeps a sliver of an object at a window's edge from counting as a whole one.
DICE_SMOOTHING = 4.0
SMALLEST_OBJECT = 16.0
TEMPERATURE = 2.0
# Enough to keep the sea of a set of ships from becoming the buoys of another.
LIKELIEST_WEIGHT = 0.1

# `ops.sum`, or a form of it that also adds up the shares of a batch on several devices.
Total = Callable[..., Tensor]


@dataclass(frozen=True)
class PartialLabel:
    """Pixels of mask value `value` are one of `classes`, and `likeliest` if nothing else tells."""

    value: int
    classes: tuple[int, ...]
    likeliest: int | None = None


@register
class SegmentationLoss(keras.losses.Loss):
    """The loss that marineseg trains with, for your own `model.fit` on any Keras backend.

    It takes masks of class ids, in which 255 is ignored, and logits. It is one number for the
    whole batch, so it takes no sample weights.

    Args:
        dice: The weight of soft Dice over the batch, in which a rare class weighs as much as sea.
        local_dice: The weight of soft Dice in 32×32 windows, where small objects weigh most.
        focal: The focal exponent of the cross-entropy.

    >>> from blocks_tf.losses import SegmentationLoss
    >>> masks, logits = np.zeros((1, 8, 8)), np.zeros((1, 8, 8, 2))
    >>> round(float(SegmentationLoss(dice=0, local_dice=0)(masks, logits)), 3)
    0.693
    """

    def __init__(
        self, dice: float = 1.0, local_dice: float = 1.0, focal: float = 0.0, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.dice = dice
        self.local_dice = local_dice
        self.focal = focal

    def get_config(self) -> dict[str, Any]:
        own = {"dice": self.dice, "local_dice": self.local_dice, "focal": self.focal}
        return {**super().get_config(), **own}

    def call(
        self,
        masks: Tensor,
        logits: Tensor,
        partial: Sequence[PartialLabel] = (),
        total: Total = ops.sum,
    ) -> Tensor:
        labels = ops.cast(masks[..., 0] if len(masks.shape) == 4 else masks, "int32")
        log_probabilities, classes = log_softmax(classes_first(logits)), range(logits.shape[-1])
        truth = ops.stack([ones_where(labels == index) for index in classes])
        known = counted = ones_where(labels != IGNORE)
        cross_entropy = -ops.sum(truth * log_probabilities, axis=0)
        for label in partial:
            where = ones_where(labels == label.value)
            candidates = ops.stack([log_probabilities[index] for index in label.classes])
            cross_entropy = cross_entropy - where * ops.logsumexp(candidates, axis=0)
            if label.likeliest is not None:
                likeliest = LIKELIEST_WEIGHT * log_probabilities[label.likeliest]
                cross_entropy = cross_entropy - where * likeliest
            is_candidate = ops.array([index in label.classes for index in classes], "float32")
            known = known - where * is_candidate[:, None, None, None]
        if self.focal:
            doubt = ops.maximum(1 - ops.exp(-cross_entropy), 1e-6)
            cross_entropy = cross_entropy * doubt**self.focal
        loss = total(cross_entropy) / ops.maximum(total(counted), 1.0)
        probabilities = ops.exp(log_probabilities) * known
        terms = probabilities * truth, probabilities, truth, ones_where(probabilities > 0.5)
        sums = list(map(_window_sums, terms))
        if self.dice:
            loss = loss + self.dice * _mean_over_classes(*_dice(*(total(x, 1) for x in sums)))
        if self.local_dice:
            loss = loss + self.local_dice * _mean_over_classes(*(total(x, 1) for x in _dice(*sums)))
        return loss


def as_outlines(masks: Tensor, logits: Tensor) -> tuple[Tensor, Tensor]:
    """A mask and logits of two classes, for one channel that should be high where classes meet."""
    labels = ops.cast(masks, "float32")[..., None]
    highest, lowest = (sign * ops.max_pool(sign * labels, 3, 1, "same") for sign in (1, -1))
    outlines = ops.where(highest == IGNORE, highest, ones_where(highest != lowest))
    return outlines, ops.concatenate([0 * logits, logits], -1)


def distillation_loss(taught: Tensor, logits: Tensor, total: Total = ops.sum) -> Tensor:
    """The mean divergence from a teacher's softened probabilities (Hinton et al., 2015)."""
    theirs, own = (log_softmax(classes_first(x) / TEMPERATURE) for x in (taught, logits))
    divergence = ops.sum(ops.exp(theirs) * (theirs - own), axis=0)
    return TEMPERATURE**2 * total(divergence) / total(ops.cast(ops.size(divergence), "float32"))


def ones_where(condition: Tensor) -> Tensor:
    return ops.cast(condition, "float32")


def classes_first(logits: Tensor) -> Tensor:
    """With the classes first, every sum runs along long rows."""
    return ops.transpose(logits, (3, 0, 1, 2))


def log_softmax(maps: Tensor) -> Tensor:
    shifted = maps - ops.stop_gradient(ops.max(maps, axis=0))
    return shifted - ops.log(ops.sum(ops.exp(shifted), axis=0))


def _window_sums(maps: Tensor) -> Tensor:
    """[class, window]. Products with 0/1 matrices, whose gradients need no tiling."""
    classes, _, height, width = ops.shape(maps)
    rows, columns = (
        ones_where(ops.arange(-(-side // WINDOW))[:, None] == ops.arange(side) // WINDOW)
        for side in (height, width)
    )
    across = ops.matmul(ops.reshape(maps, (-1, width)), ops.transpose(columns))
    sums = ops.matmul(rows, ops.reshape(across, (-1, height, ops.shape(columns)[0])))
    return ops.reshape(sums, (classes, -1))


def _dice(
    overlap: Tensor, predicted: Tensor, labelled: Tensor, claimed: Tensor
) -> tuple[Tensor, Tensor]:
    """The weighted shortfall and the weight, which is zero unless a class is labelled or claimed.

    Windows that hold less of it weigh more, so a far ship or a false speck is not drowned out.
    """
    shortfall = 1 - (2 * overlap + DICE_SMOOTHING) / (predicted + labelled + DICE_SMOOTHING)
    extent = ops.maximum(labelled, ops.stop_gradient(claimed))
    weights = ops.sign(extent) * ops.rsqrt(ops.maximum(extent, SMALLEST_OBJECT))
    return shortfall * weights, weights


def _mean_over_classes(shortfalls: Tensor, weights: Tensor) -> Tensor:
    by_class = ops.divide_no_nan(shortfalls, weights)
    return ops.sum(by_class) / ops.maximum(ops.sum(ops.sign(weights)), 1.0)
