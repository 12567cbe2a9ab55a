"""The DINOv2 encoder (Oquab et al., 2023), frozen, with its weights named as they are published."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from keras import ops

from blocks_tf.attention import attend
from blocks_tf.layer import Layer, Shape, Tensor, register

PATCH = 14
HEAD_WIDTH = 64
# The side of the grid that its position embeddings were learnt on.
TRAINED_GRID = 37
NORM_EPSILON = 1e-6
# PyTorch's bicubic kernel. TensorFlow's has -0.5.
CUBIC = -0.75
# From our standardised levels, (level - 115) / 58, to ImageNet's for each colour.
_MEANS, _SPREADS = 255 * np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)
GAINS, OFFSETS = 58 / _SPREADS, (115 - _MEANS) / _SPREADS


@register
class PatchGrid(Layer):
    """Resizes standardised frames to about `patches` whole patches, in the encoder's RGB levels.

    So the encoder's cost is bounded, and it always sees the whole scene.
    """

    settings = ("patches",)

    def __init__(self, patches: int, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "dtype": "float32"})
        self.patches = patches

    def call(self, x: Tensor) -> Tensor:
        _, height, width, _ = ops.shape(x)
        size = PATCH * self._cells(height, width), PATCH * self._cells(width, height)
        return ops.image.resize(x, size) * GAINS + OFFSETS

    def _cells(self, side: Any, other: Any) -> Any:
        if isinstance(side, int) and isinstance(other, int):
            return max(int((self.patches * side / other) ** 0.5 + 0.5), 1)
        share = ops.cast(side, "float32") / ops.cast(other, "float32")
        return ops.maximum(ops.cast(ops.sqrt(self.patches * share) + 0.5, "int32"), 1)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape[0], None, None, 3


@register
class DINOv2Encoder(Layer):
    """A map with a cell for each patch: the tokens two thirds of the way up, and the last ones."""

    settings = ("width", "depth")

    def __init__(self, width: int = 384, depth: int = 12, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.width = width
        self.depth = depth

    def build(self, input_shape: Shape) -> None:
        width = self.width
        shapes: dict[str, tuple[int, ...]] = {
            "embeddings.cls_token": (1, 1, width),
            "embeddings.position_embeddings": (1, 1 + TRAINED_GRID**2, width),
        }
        modules = {"embeddings.patch_embeddings.projection": (PATCH, PATCH, 3, width)}
        for block in (f"encoder.layer.{number}." for number in range(self.depth)):
            shapes |= {f"{block}layer_scale{n}.lambda1": (width,) for n in (1, 2)}
            for name, shape in _block_modules(width).items():
                modules[block + name] = shape
        for name, shape in (modules | {"layernorm": (width,)}).items():
            shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[-1:]}
        self.names = tuple(shapes)
        # Keras saves the weights of a list or a layer, in order, and not those of a dict.
        for name, shape in shapes.items():
            start = "ones" if len(shape) == 1 and not name.endswith("bias") else "random_normal"
            self.add_weight(shape, start, trainable=False, name=name.replace(".", "-"))

    def load_published(self, state: Mapping[str, np.ndarray]) -> None:
        """Takes the safetensors of `transformers`, or raises ValueError and changes nothing."""
        values = []
        for name, weight in zip(self.names, self.weights, strict=True):
            if name not in state:
                raise ValueError(f"the weights lack {name}")
            value = state[name].transpose({2: (1, 0), 4: (2, 3, 1, 0)}.get(state[name].ndim))
            values.append(state[name] if value.ndim == 3 else value)
            if values[-1].shape != tuple(weight.shape):
                raise ValueError(f"{name} is {state[name].shape}, which is not of this size")
        self.set_weights(values)

    def call(self, image: Tensor) -> Tensor:
        own = {
            name: ops.cast(weight, image.dtype)
            for name, weight in zip(self.names, self.weights, strict=True)
        }
        projection = "embeddings.patch_embeddings.projection"
        x = ops.conv(image, own[f"{projection}.weight"], PATCH) + own[f"{projection}.bias"]
        _, rows, columns, _ = ops.shape(x)
        positions = own["embeddings.position_embeddings"]
        x = ops.reshape(x, (-1, rows * columns, self.width))
        x += _resampled(positions[0, 1:], rows, columns)
        first = 0 * x[:, :1] + own["embeddings.cls_token"] + positions[:, :1]
        states = [ops.concatenate([first, x], axis=1)]
        for number in range(self.depth):
            states.append(self._block(states[-1], own, f"encoder.layer.{number}."))
        taps = [_norm(states[n][:, 1:], own, "layernorm") for n in (2 * self.depth // 3, -1)]
        return ops.reshape(ops.concatenate(taps, axis=-1), (-1, rows, columns, 2 * self.width))

    def _block(self, x: Tensor, own: Mapping[str, Tensor], block: str) -> Tensor:
        heads, tokens = max(self.width // HEAD_WIDTH, 1), ops.shape(x)[1]

        def linear(x: Tensor, name: str, scale: str | None = None) -> Tensor:
            kernel, bias = own[f"{block}{name}.weight"], own[f"{block}{name}.bias"]
            y = ops.matmul(ops.reshape(x, (-1, kernel.shape[0])), kernel) + bias
            return y * own[f"{block}{scale}.lambda1"] if scale else y

        y = _norm(x, own, f"{block}norm1")
        by_head = (-1, tokens, heads, self.width // heads)
        parts = (linear(y, f"attention.attention.{name}") for name in ("query", "key", "value"))
        y = attend(*(ops.reshape(part, by_head) for part in parts))
        shape = (-1, tokens, self.width)
        x += ops.reshape(linear(y, "attention.output.dense", "layer_scale1"), shape)
        y = _gelu(linear(_norm(x, own, f"{block}norm2"), "mlp.fc1"))
        return x + ops.reshape(linear(y, "mlp.fc2", "layer_scale2"), shape)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        batch, *sides, _ = input_shape
        return batch, *(side and side // PATCH for side in sides), 2 * self.width


def _block_modules(width: int) -> dict[str, Any]:
    square = ("attention.query", "attention.key", "attention.value", "output.dense")
    return {
        "norm1": (width,),
        **{f"attention.{name}": (width, width) for name in square},
        "norm2": (width,),
        "mlp.fc1": (width, 4 * width),
        "mlp.fc2": (4 * width, width),
    }


def _gelu(x: Tensor) -> Tensor:
    """TensorFlow's own goes through erfc, which is several times slower on a CPU."""
    wide = ops.cast(x, "float32")
    return ops.cast((wide * 0.5) * (ops.erf(wide * 0.5**0.5) + 1.0), x.dtype)


def _norm(x: Tensor, own: Mapping[str, Tensor], name: str) -> Tensor:
    wide = ops.cast(x, "float32")
    centred = wide - ops.mean(wide, axis=-1, keepdims=True)
    scale = ops.rsqrt(ops.mean(ops.square(centred), axis=-1, keepdims=True) + NORM_EPSILON)
    return ops.cast(centred * scale, x.dtype) * own[f"{name}.weight"] + own[f"{name}.bias"]


def _resampled(positions: Tensor, rows: Any, columns: Any) -> Tensor:
    """The position embeddings of a grid of another size, as [rows × columns, channels]."""
    channels = positions.shape[-1]
    down, across = (ops.cast(_bicubic(n), positions.dtype) for n in (rows, columns))
    x = ops.matmul(down, ops.reshape(positions, (TRAINED_GRID, -1)))
    x = ops.matmul(across[None], ops.reshape(x, (-1, TRAINED_GRID, channels)))
    return ops.reshape(x, (-1, channels))


def _bicubic(length: Any) -> Tensor:
    """[length, TRAINED_GRID] weights. Taps beyond the grid fall on its edge."""
    taps = np.arange(-2, TRAINED_GRID + 2)
    onto_grid = np.eye(TRAINED_GRID, dtype=np.float32)[taps.clip(0, TRAINED_GRID - 1)]
    centres = ops.cast(ops.arange(length), "float32") + 0.5
    source = centres * TRAINED_GRID / ops.cast(length, "float32") - 0.5
    t = ops.minimum(ops.abs(source[:, None] - taps.astype(np.float32)), 2.0)
    near = ((CUBIC + 2) * t - (CUBIC + 3)) * t * t + 1
    far = CUBIC * (((t - 5) * t + 8) * t - 4)
    return ops.matmul(ops.where(t <= 1, near, far), onto_grid)
