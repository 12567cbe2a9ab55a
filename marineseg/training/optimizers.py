"""Optimizers and the learning-rate schedule."""

import math
from typing import Any

import keras
import tensorflow as tf

from marineseg.recipes import Recipe

MOMENTUM = 0.9
# Shorter than Adam's usual memory of 0.999, which outlasts a whole run on a CPU.
SQUARES_MOMENTUM = 0.99
POLY_POWER = 0.9
# The schedule never gives exactly zero, so that a callback's change is always a ratio of it.
MIN_RATE_SHARE = 1e-3


class FusedAdamW(keras.optimizers.Optimizer):
    """AdamW in one kernel a variable, where Keras's takes a dozen. Only kernels decay."""

    def __init__(self, learning_rate: float, decay: float) -> None:
        super().__init__(learning_rate=learning_rate)
        self.decay_rate = decay

    def build(self, variables: list[keras.Variable]) -> None:
        super().build(variables)
        self.means, self.squares = self.add_optimizer_variables(variables, ["mean", "square"])

    def update_step(self, gradient: tf.Tensor, variable: Any, learning_rate: Any) -> None:
        index = self._get_variable_index(variable)
        if index == 0:
            steps = tf.cast(self.iterations + 1, tf.float32)
            rate = tf.convert_to_tensor(learning_rate)
            self._shared = (
                rate,
                MOMENTUM**steps,
                SQUARES_MOMENTUM**steps,
                1 - rate * self.decay_rate,
            )
        rate, mean_power, square_power, kept = self._shared
        if len(variable.shape) > 1:
            variable.assign(variable * kept)
        tf.raw_ops.ResourceApplyAdam(
            var=variable.handle,
            m=self.means[index].handle,
            v=self.squares[index].handle,
            beta1_power=mean_power,
            beta2_power=square_power,
            lr=rate,
            beta1=MOMENTUM,
            beta2=SQUARES_MOMENTUM,
            epsilon=1e-8,
            grad=gradient,
        )


def make_optimizer(recipe: Recipe, network: keras.Model) -> keras.optimizers.Optimizer:
    if recipe.optimizer == "sgd":
        # Keras decays outside the momentum; this equals the usual L2 term inside it.
        decay = recipe.weight_decay / (1 - MOMENTUM)
        optimizer = keras.optimizers.SGD(recipe.learning_rate, MOMENTUM, weight_decay=decay)
    else:
        optimizer = FusedAdamW(recipe.learning_rate, recipe.weight_decay)
    if network.compute_dtype == "float16":
        optimizer = keras.optimizers.LossScaleOptimizer(optimizer)
    optimizer.build(network.trainable_variables)
    return optimizer


def learning_rate(recipe: Recipe, done: float) -> float:
    """The rate when the share `done` of the budget is spent."""
    left = max(1 - done, 0)
    share = left**POLY_POWER if recipe.schedule == "poly" else math.sin(left * math.pi / 2) ** 2
    if done < recipe.warmup:
        share *= 0.1 + 0.9 * done / recipe.warmup
    return recipe.learning_rate * max(share, MIN_RATE_SHARE)
