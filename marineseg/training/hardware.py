"""Chooses precision and compilation by what the hardware gains from."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import keras
import tensorflow as tf

from marineseg.config.recipes import Recipe
from marineseg.runtime.startup import has_gpu


def precision(recipe: Recipe) -> str:
    if recipe.precision != "auto":
        return recipe.precision
    if has_gpu():
        details = tf.config.experimental.get_device_details(tf.config.get_visible_devices("GPU")[0])
        generation = details.get("compute_capability", (0, 0))[0]
        if generation >= 8:
            return "mixed_bfloat16"
        return "mixed_float16" if generation == 7 else "float32"
    cpu = Path("/proc/cpuinfo")
    return "mixed_bfloat16" if cpu.exists() and "avx512_bf16" in cpu.read_text() else "float32"


def uses_xla(recipe: Recipe) -> bool:
    """XLA makes these models several times slower on a CPU."""
    return has_gpu() if recipe.xla is None else recipe.xla


@contextmanager
def dtype_policy(name: str) -> Iterator[None]:
    """Layers made inside the block get this policy."""
    before = keras.config.dtype_policy()
    keras.config.set_dtype_policy(name)
    try:
        yield
    finally:
        keras.config.set_dtype_policy(before)
