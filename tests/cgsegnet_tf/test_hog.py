import keras
import numpy as np
import pytest
import skimage
import tensorflow as tf
from PIL import Image
from tensorflow.python.framework import kernels

from cgsegnet_tf import HOG
from tests.equations import assert_close
from tests.support import shared


def reference(image, **options):
    blocks = skimage.feature.hog(
        image.astype(float),
        cells_per_block=(2, 2),
        block_norm="L2",
        feature_vector=False,
        **options,
    )
    return blocks.reshape(*blocks.shape[:2], -1)


def ours(image, **options):
    return np.asarray(HOG(**options)(np.atleast_3d(image)[None].astype(np.float32)))[0]


@pytest.mark.parametrize("size", [(512, 512), (75, 101)])
def test_matches_scikit_image_on_a_photograph(size):
    image = skimage.data.camera()[: size[0], : size[1]]
    assert_close(ours(image), reference(image))


def test_matches_scikit_image_in_colour():
    image = skimage.data.astronaut()[:200, :200]
    assert_close(ours(image), reference(image, channel_axis=-1))


@pytest.mark.parametrize("folder", ["massmind-sample/Images", "thermal16"])
def test_matches_scikit_image_on_infrared_frames(folder):
    for file in shared(f"data/{folder}").iterdir():
        image = np.asarray(Image.open(file))
        assert_close(ours(image), reference(image))


def test_signed_bins_follow_equations_8_to_13():
    image = skimage.data.camera()[200:232, 200:240].astype(float)
    down = np.pad(image[2:] - image[:-2], [(1, 1), (0, 0)])
    right = np.pad(image[:, 2:] - image[:, :-2], [(0, 0), (1, 1)])
    bins = (np.degrees(np.arctan2(down, right)) % 360 // 20).astype(int)
    cells = (
        (np.eye(18)[bins] * np.hypot(down, right)[..., None]).reshape(4, 8, 5, 8, 18).mean((1, 3))
    )
    blocks = np.concatenate([cells[:-1, :-1], cells[:-1, 1:], cells[1:, :-1], cells[1:, 1:]], -1)
    assert_close(ours(image, signed=True), blocks / np.linalg.norm(blocks, axis=-1, keepdims=True))


@pytest.mark.parametrize(
    ("slope", "options", "expected"),
    [
        ((0, 1), {}, 0),
        ((0, -1), {}, 0),
        ((0, -1), {"signed": True}, 9),
        ((1, 1), {"bins": 4}, 1),
        ((1, 0), {"bins": 4}, 2),
    ],
)
def test_a_gradient_on_an_edge_goes_to_the_upper_bin(slope, options, expected):
    ramp = np.tensordot(slope, np.indices((24, 24)), 1)
    assert ours(ramp, block=1, **options)[1, 1].argmax() == expected


def test_constant_frames_give_float32_zeros_under_mixed_precision():
    blocks = HOG(dtype=keras.DTypePolicy("mixed_float16"))(
        np.full((1, 32, 32, 1), 9000, np.float32)
    )
    assert blocks.dtype == tf.float32 and not np.asarray(blocks).any()


def test_compiles_under_xla():
    image = skimage.data.camera()[:64, :64]
    compiled = tf.function(HOG(), jit_compile=True)
    assert_close(compiled(image[None, ..., None].astype(np.float32))[0], reference(image))


@pytest.mark.parametrize("signed", [False, True])
def test_every_op_has_a_gpu_kernel(signed):
    def on_gpu(op):
        return any(k.device_type == "GPU" for k in kernels.get_registered_kernels_for_op(op).kernel)

    if not tf.test.is_built_with_cuda():
        pytest.skip("this TensorFlow was built without GPU kernels")
    graph = tf.function(HOG(signed)).get_concrete_function(tf.TensorSpec((1, 64, 64, 3))).graph
    on_pixels = {op.type for op in graph.get_operations() if op.inputs}
    assert "Mean" in on_pixels and not on_gpu("EncodePng")
    assert [op for op in on_pixels if not on_gpu(op)] == []
