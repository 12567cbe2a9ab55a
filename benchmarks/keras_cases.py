"""The papers' models on Keras alone, compiled, on whichever backend and device it has."""

import sys
from collections.abc import Callable

import keras
import numpy as np

from benchmarks.inputs import random_batch
from blocks_tf.losses import SegmentationLoss
from blocks_tf.simplify import simplified
from ca2hrnet_tf import CA2HRNet
from cgsegnet_tf import CGSegNet

BUILDERS: dict[str, Callable[..., keras.Model]] = {"ca2hrnet": CA2HRNet, "cgsegnet": CGSegNet}
WARM_UP_CALLS = 3


def frame(name: str, side: int, channels: int) -> Callable[[], object]:
    keras.config.set_dtype_policy("bfloat16")
    network = simplified(BUILDERS[name](3, (side, side, channels)))
    pixels = np.random.default_rng(0).standard_normal((1, side, side, channels), np.float32)
    image = keras.ops.convert_to_tensor(pixels)
    work, device = COMPILERS[keras.backend.backend()](network, image)
    print(
        f"{name}: Keras {keras.__version__} on {keras.backend.backend()}, {device}", file=sys.stderr
    )
    for _ in range(WARM_UP_CALLS):
        work()
    return work


def training_step(name: str, batch: int, side: int) -> Callable[[], object]:
    network = _compiled(name, side)
    images, masks = map(keras.ops.convert_to_tensor, random_batch(batch, side))
    return lambda: network.train_on_batch(images, masks)


def fit(name: str, batch: int, side: int, steps: int) -> Callable[[], object]:
    """Each batch comes from the host's memory."""
    network = _compiled(name, side)
    images, masks = (np.concatenate([one] * steps) for one in random_batch(batch, side))
    return lambda: network.fit(images, masks, batch, shuffle=False, verbose=0)


def _compiled(name: str, side: int) -> keras.Model:
    """With marineseg's whole loss, and AdamW as the peer has. Muon needs TensorFlow."""
    keras.config.set_dtype_policy("mixed_bfloat16")
    network = BUILDERS[name](3, (side, side, 3))
    network.compile("adamw", SegmentationLoss(), jit_compile=keras.backend.backend() != "torch")
    return network


def _on_jax(network: keras.Model, image: object) -> tuple[Callable[[], object], str]:
    import jax

    groups = network.trainable_variables, network.non_trainable_variables
    state = [[variable.value for variable in group] for group in groups]
    forward = jax.jit(lambda state, image: network.stateless_call(*state, image)[0])
    return lambda: forward(state, image).block_until_ready(), jax.devices()[0].device_kind


def _on_torch(network: keras.Model, image: object) -> tuple[Callable[[], object], str]:
    import torch

    forward = torch.no_grad()(lambda: network(image))
    if not torch.cuda.is_available():
        return forward, "cpu"
    # A CUDA graph replays the kernels with none of Python's cost between them.
    torch.backends.cudnn.benchmark = True
    forward()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        forward()
    return lambda: (graph.replay(), torch.cuda.synchronize()), torch.cuda.get_device_name()


def _on_tensorflow(network: keras.Model, image: object) -> tuple[Callable[[], object], str]:
    import tensorflow as tf

    forward = tf.function(network, jit_compile=True)
    return lambda: float(forward(image)[0, 0, 0, 0]), forward(image).device


COMPILERS = {"jax": _on_jax, "torch": _on_torch, "tensorflow": _on_tensorflow}
