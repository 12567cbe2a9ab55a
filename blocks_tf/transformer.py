"""The parts that pre-norm vision Transformers share."""

import keras
from keras import KerasTensor, layers

MLP_EXPANSION = 4


def linear(
    x: KerasTensor, units: int, name: str | None = None, use_bias: bool = True
) -> KerasTensor:
    start = keras.initializers.TruncatedNormal(stddev=0.02)
    return layers.Conv2D(units, 1, use_bias=use_bias, kernel_initializer=start, name=name)(x)


def gelu(x: KerasTensor) -> KerasTensor:
    return layers.Activation("gelu")(x)


def add_branch(x: KerasTensor, branch: KerasTensor, drop_rate: float) -> KerasTensor:
    """A residual sum with stochastic depth (Huang et al., 2016)."""
    if drop_rate:
        branch = layers.Dropout(drop_rate, noise_shape=(None, 1, 1, 1))(branch)
    return layers.Add()([x, branch])


def drop_rates(depths: tuple[int, ...], deepest: float) -> list[list[float]]:
    """For each block of each stage, rising evenly from none to `deepest`."""
    step = deepest / (sum(depths) - 1)
    return [
        [step * (sum(depths[:stage]) + block) for block in range(depth)]
        for stage, depth in enumerate(depths)
    ]
