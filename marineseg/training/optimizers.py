"""The optimizers, in fused kernels."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from marineseg.config.recipes import Recipe
from marineseg.runtime.startup import has_gpu

MOMENTUM = 0.9
# Shorter than Adam's usual memory of 0.999, which outlasts a whole run on a CPU.
SQUARES_MOMENTUM = 0.99
MUON_STEP_RMS = 0.2
MUON_SHORTEST_SIDE = 8
# The work grows with the cube of the side, so a wider kernel is taken in blocks.
MUON_LONGEST_SIDE, MUON_BLOCK = 256, 64
NEWTON_SCHULZ = 3.4445, -4.775, 2.0315
# Rounding leaves a Gram matrix slightly negative eigenvalues, which grow 12 times in each of the
# five steps. So a GPU, which rounds products to 10 bits, makes it anew after every two.
RUNS_IN_FLOAT32, RUNS_IN_TF32 = (5,), (2, 2, 1)


class Slots(NamedTuple):
    weight: tf.Variable
    gradient: tf.Tensor
    mean: tf.Variable
    square: tf.Variable


class _Fused(keras.optimizers.Optimizer):
    def __init__(self, learning_rate: float, decay: float, **options: Any) -> None:
        super().__init__(learning_rate=learning_rate, **options)
        self.decay = decay

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "decay": self.decay}


class FusedAdamW(_Fused):
    """AdamW in one kernel a variable, where Keras's takes a dozen. Only kernels decay."""

    def build(self, variables: list[keras.Variable]) -> None:
        super().build(variables)
        self.means, self.squares = self.add_optimizer_variables(variables, ["mean", "square"])

    def apply(self, grads: Sequence[tf.Tensor], trainable_variables: Any) -> None:
        if not self.built:
            self.build(trainable_variables)
        rate = tf.convert_to_tensor(self.learning_rate)
        weights = [variable.value for variable in trainable_variables]
        kept = 1 - rate * self.decay
        for kernel in (weight for weight in weights if len(weight.shape) > 1):
            kernel.assign(kernel * kept)
        self.iterations.assign(self.iterations + 1)
        slots = zip(weights, grads, self.means, self.squares, strict=True)
        self.descend([Slots(w, g, mean.value, square.value) for w, g, mean, square in slots], rate)

    def descend(self, slots: Sequence[Slots], rate: tf.Tensor) -> None:
        steps = tf.cast(self.iterations, tf.float32)
        mean_power, square_power = MOMENTUM**steps, SQUARES_MOMENTUM**steps
        for weight, gradient, mean, square in slots:
            tf.raw_ops.ResourceApplyAdam(
                var=weight.handle,
                m=mean.handle,
                v=square.handle,
                beta1_power=mean_power,
                beta2_power=square_power,
                lr=rate,
                beta1=MOMENTUM,
                beta2=SQUARES_MOMENTUM,
                epsilon=1e-8,
                grad=gradient,
            )


class Muon(FusedAdamW):
    """Steps each hidden kernel along its orthogonalised momentum (Jordan et al., 2024).

    The step is scaled to AdamW's usual size (Liu et al., 2025), so the two share one rate.
    Everything else, and kernels with a very short side, stay on AdamW.
    """

    def descend(self, slots: Sequence[Slots], rate: tf.Tensor) -> None:
        others, by_side = [], defaultdict(list)
        for own in slots:
            shape = math.prod(own.weight.shape[:-1]), own.weight.shape[-1]
            if min(shape) < MUON_SHORTEST_SIDE:
                others.append(own)
                continue
            mean = own.mean.assign(MOMENTUM * own.mean + own.gradient)
            ahead = _in_blocks(tf.reshape(MOMENTUM * mean + own.gradient, shape))
            by_side[min(ahead.shape[1:])].append((own.weight, ahead))
        super().descend(others, rate)
        for side, group in by_side.items():
            weights, directions = zip(*group, strict=True)
            for weight, step in zip(weights, orthogonalised(directions, side), strict=True):
                size = rate * (MUON_STEP_RMS * math.sqrt(max(step.shape[1:])))
                tf.raw_ops.ResourceApplyGradientDescent(
                    var=weight.handle, alpha=size, delta=tf.reshape(step, weight.shape)
                )


def _in_blocks(matrix: tf.Tensor) -> tf.Tensor:
    """A stack of matrices: the whole one, or its bands of rows."""
    rows, columns = matrix.shape
    is_cut = min(rows, columns) > MUON_LONGEST_SIDE and rows % MUON_BLOCK == 0
    return tf.reshape(matrix, (-1, MUON_BLOCK if is_cut else rows, columns))


def orthogonalised(stacks: Sequence[tf.Tensor], side: int) -> Sequence[tf.Tensor]:
    """Each matrix with its singular values brought near 1. All have the shorter side `side`.

    Newton-Schulz runs on the small Gram matrices, stacked, which takes a fraction of the time.
    """
    are_tall, identity = [x.shape[2] == side for x in stacks], tf.eye(side)
    constant, linear, square = NEWTON_SCHULZ
    for number, steps in enumerate(RUNS_IN_TF32 if has_gpu() else RUNS_IN_FLOAT32):
        pairs, whitening = list(zip(stacks, are_tall, strict=True)), identity
        gram = tf.concat([tf.matmul(x, x, is_tall, not is_tall) for x, is_tall in pairs], axis=0)
        if not number:
            norm = tf.linalg.trace(gram)[:, None, None] + 1e-30
            gram, whitening = gram / norm, identity * tf.math.rsqrt(norm)
        for left in reversed(range(steps)):
            factor = constant * identity + linear * gram + square * tf.matmul(gram, gram)
            whitening = tf.matmul(whitening, factor)
            gram = tf.matmul(tf.matmul(factor, gram), factor) if left else gram
        parts = tf.split(whitening, [x.shape[0] for x in stacks])
        stacks = [
            tf.matmul(x, own) if is_tall else tf.matmul(own, x)
            for (x, is_tall), own in zip(pairs, parts, strict=True)
        ]
    return stacks


class FusedSGD(_Fused):
    """Keras's SGD with momentum, but for gradients that are already summed over the devices."""

    def build(self, variables: list[keras.Variable]) -> None:
        super().build(variables)
        self.velocities = self.add_optimizer_variables(variables, "velocity")

    def apply(self, grads: Sequence[tf.Tensor], trainable_variables: Any) -> None:
        rate = tf.convert_to_tensor(self.learning_rate)
        self.iterations.assign(self.iterations + 1)
        slots = zip(trainable_variables, grads, self.velocities, strict=True)
        for variable, gradient, velocity in slots:
            weight = variable.value
            # Decay outside the momentum, of a size that equals the usual L2 term inside it.
            weight.assign(weight * (1 - rate * (self.decay / (1 - MOMENTUM))))
            tf.raw_ops.ResourceApplyKerasMomentum(
                var=weight.handle,
                accum=velocity.value.handle,
                lr=rate,
                grad=gradient,
                momentum=MOMENTUM,
            )


OPTIMIZERS: dict[str, Any] = {"adamw": FusedAdamW, "muon": Muon, "sgd": FusedSGD}


def make_optimizer(recipe: Recipe, network: keras.Model) -> keras.optimizers.Optimizer:
    optimizer = OPTIMIZERS[recipe.optimizer](recipe.learning_rate, recipe.weight_decay)
    if network.compute_dtype == "float16":
        optimizer = keras.optimizers.LossScaleOptimizer(optimizer)
    optimizer.build(network.trainable_variables)
    return optimizer
