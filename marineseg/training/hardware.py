"""Chooses precision and compilation by what the hardware gains from."""

import statistics
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from marineseg.config.recipes import Recipe
from marineseg.models.keras_file import all_layers
from marineseg.runtime.startup import has_gpu


def precision(recipe: Recipe) -> str:
    if recipe.precision != "auto":
        return recipe.precision
    if has_gpu():
        generation = _gpu_details().get("compute_capability", (0, 0))[0]
        if generation >= 8:
            return "mixed_bfloat16"
        return "mixed_float16" if generation == 7 else "float32"
    cpu = Path("/proc/cpuinfo")
    return "mixed_bfloat16" if cpu.exists() and "avx512_bf16" in cpu.read_text() else "float32"


def uses_xla(recipe: Recipe, network: keras.Model) -> bool:
    """XLA makes these models several times slower on a CPU, and cannot synchronise norms."""
    if any(getattr(layer, "synchronized", False) for layer in all_layers(network)):
        return False
    return has_gpu() if recipe.xla is None else recipe.xla


def describe(recipe: Recipe, network: keras.Model) -> str:
    device = _gpu_details().get("device_name", "a GPU") if has_gpu() else "the CPU"
    xla = "on" if uses_xla(recipe, network) else "off"
    policies = [layer.dtype_policy.name for layer in all_layers(network) if layer.weights]
    return f"Running on {device}, in {statistics.mode(policies)}, with XLA {xla}"


def _gpu_details() -> dict[str, Any]:
    return tf.config.experimental.get_device_details(tf.config.get_visible_devices("GPU")[0])


@contextmanager
def dtype_policy(name: str) -> Iterator[None]:
    """Layers made inside the block get this policy."""
    before = keras.config.dtype_policy()
    keras.config.set_dtype_policy(name)
    try:
        yield
    finally:
        keras.config.set_dtype_policy(before)
