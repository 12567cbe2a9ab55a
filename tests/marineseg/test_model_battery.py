"""What every model in the table must pass."""

import inspect
import pkgutil
from functools import partial

import keras
import numpy as np
import pytest
import tensorflow as tf

import marineseg
from blocks_tf.conv import conv
from blocks_tf.losses import SegmentationLoss
from blocks_tf.resize import Upsample
from blocks_tf.simplify import simplified
from marineseg.engines.atrous import with_atrous_by_taps
from marineseg.engines.serving import Serving
from marineseg.exporting.converters import write_openvino, write_saved_model
from marineseg.models.registry import MODELS, build_model
from marineseg.training.hardware import dtype_policy
from marineseg.training.kernels import with_fused_kernels
from marineseg.training.optimizers import make_optimizer
from marineseg.training.step import make_step, with_side_outputs
from tests import support
from tests.equations import assert_close, features
from tests.support import python, tiny

IMAGES = features(3, size=(64, 64))
MASKS = (IMAGES[..., 0] > 0).astype(np.uint8)
every_model = pytest.mark.parametrize("name", MODELS)


PAPERS_MODELS = ["ca2hrnet", "cgsegnet", "ca2hrnet-lite", "cgsegnet-lite"]


def pace(name):
    return () if name in (*PAPERS_MODELS, "mobilenet-lite") else pytest.mark.slow


def build(name, classes=3, channels=3):
    keras.utils.set_random_seed(0)
    network = build_model(name, classes, channels, dict(MODELS[name].settings) | tiny(name))
    random = np.random.default_rng(0)
    for weight in network.weights:
        if not weight.trainable or not np.any(weight):
            weight.assign(weight + random.uniform(0, 0.2, weight.shape))
    for layer in network.layers:
        if isinstance(layer, keras.layers.Dropout):
            layer.rate = 0
    return network


@pytest.mark.parametrize("name", PAPERS_MODELS)
def test_the_tables_defaults_are_the_builders(name):
    parameters = inspect.signature(pkgutil.resolve_name(MODELS[name].builder)).parameters
    assert {key: parameters[key].default for key, _ in MODELS[name].settings} == dict(
        MODELS[name].settings
    )


@every_model
def test_any_size_and_any_number_of_classes_and_channels(name):
    channels = 1 if name == "dinov2" else 2  # Its encoder knows only grey and RGB.
    network = build(name, classes=5, channels=channels)
    traced = tf.function(
        network, autograph=False, input_signature=[tf.TensorSpec((None, None, None, channels))]
    )
    for size in ((33, 95), (7, 5)):
        assert traced(features(channels, size=size)).shape == (2, *size, 5)


@every_model
def test_gradients_reach_every_weight_and_fused_kernels_keep_them(name):
    network = with_side_outputs(build(name))

    def gradients(forward):
        with tf.GradientTape() as tape:
            outputs = tf.nest.flatten(forward(features(3, size=(96, 64)), training=True))
            loss = sum(tf.reduce_mean(x * features(x.shape[-1], 1, (96, 64))) for x in outputs)
        return list(map(tf.convert_to_tensor, tape.gradient(loss, network.trainable_variables)))

    plain, fused = gradients(network), gradients(with_fused_kernels(network))
    # A shift that a later normalisation cancels has a gradient of nothing but rounding.
    rounding = 1e-4 * max(map(np.linalg.norm, plain))
    for weight, one, other in zip(network.trainable_variables, plain, fused, strict=True):
        assert np.abs(one).max() > 0, weight.path
        assert np.linalg.norm(one - other) <= 0.02 * np.linalg.norm(one) + rounding, weight.path


# Compiling is slow, and these models hold every kind of layer between them.
UNDER_XLA = ["ca2hrnet", "hrnet-ca", "cgsegnet-lite", "swin", "isnet", "agpcnet", "dinov2"]


@pytest.mark.parametrize(
    ("name", "precision", "xla"),
    [
        *(pytest.param(name, "mixed_bfloat16", False, marks=pace(name)) for name in MODELS),
        *(pytest.param(name, "mixed_bfloat16", True, marks=pace(name)) for name in UNDER_XLA),
        pytest.param("cgsegnet", "mixed_float16", True, marks=pytest.mark.slow),
    ],
)
def test_training_steps_lower_the_loss(name, precision, xla):
    with dtype_policy(precision):
        network = build(name)
    recipe = MODELS[name].default.model_copy(update={"xla": xla})
    step = make_step(network, make_optimizer(recipe, network), recipe)
    # XLA is slow on a CPU, and float16 slower still.
    side, steps = (32, 4) if xla else (64, 8)
    losses = [float(step(IMAGES[:, :side, :side], MASKS[:, :side, :side])) for _ in range(steps)]
    assert losses[-1] < losses[0]
    assert network.output.dtype == "float32"


@every_model
def test_the_saved_model_and_the_engine_of_predict_keep_the_result(name, tmp_path):
    # A size that the encoders must pad.
    network = build(name, classes=8)
    card = support.card(tuple("abcdefgh"), (60, 50), tile=64)
    serving = Serving(simplified(network), card)
    norms = [sum("moving" in w.name for w in one.weights) for one in (serving.network, network)]
    assert norms[0] < max(norms[1] / 2, 1)
    write_saved_model(serving, tmp_path / "saved")
    frames = np.random.default_rng(0).integers(0, 256, (2, 60, 50, 3), np.uint8)
    served = tf.saved_model.load(tmp_path / "saved").signatures["serving_default"](image=frames)
    standard = (frames.astype(np.float32) - 115) * np.float32(1 / 58)
    assert_close(served["probabilities"], tf.nn.softmax(network(standard)), 1e-3)
    write_openvino(Serving(serving.network, card, batch=1), tmp_path / "model.xml", ())
    predictor = marineseg.load(tmp_path / "model.xml")
    predicted = predictor.predict(frames[0])
    assert_close(predicted.probabilities, served["probabilities"][0], 1e-3)
    assert "_whole" not in vars(predictor.engine), "only the network itself should have run"


@pytest.mark.parametrize(
    "names",
    [
        PAPERS_MODELS,
        pytest.param(
            [name for name in MODELS if name not in PAPERS_MODELS], marks=pytest.mark.slow
        ),
    ],
)
def test_every_model_loads_and_runs_in_a_fresh_process_on_jax(names):
    np.save("images.npy", IMAGES[:, :40, :50])
    expected = {}
    for name in names:
        network = build(name)
        network.save(f"{name}.keras")
        expected[name] = network(IMAGES[:, :40, :50])
    script = f"""
import os, numpy as np, marineseg
for name in {names}:
    model = marineseg.load_network(name + ".keras")
    np.save(name, model.predict_on_batch(np.load("images.npy")))
import keras
from blocks_tf.losses import SegmentationLoss
images = np.load("images.npy")
np.save("loss", SegmentationLoss()(images[..., 1] > 0, images))
assert keras.backend.backend() == os.environ["KERAS_BACKEND"] == "jax"
"""
    result = python("-c", script, KERAS_BACKEND="jax", JAX_DISABLE_MOST_OPTIMIZATIONS="1")
    assert result.returncode == 0, result.stderr
    images = IMAGES[:, :40, :50]
    assert_close(np.load("loss.npy"), SegmentationLoss()(images[..., 1] > 0, images), 1e-4)
    for name in names:
        assert_close(np.load(f"{name}.npy"), expected[name], 1e-3)


def test_a_model_trains_alone_in_keras_fit():
    network = build("cgsegnet-lite")
    network.compile("adam", SegmentationLoss(focal=1), jit_compile=False)
    losses = network.fit(IMAGES, MASKS, epochs=4, verbose=0).history["loss"]
    assert losses[-1] < losses[0]
    network.save("fitted.keras")
    assert keras.saving.load_model("fitted.keras").loss.focal == 1


@pytest.mark.parametrize(("kernel", "stride"), [(5, 1), (3, 2)])
def test_a_depthwise_convolution_trained_in_float32_keeps_its_result(kernel, stride):
    layer = keras.layers.DepthwiseConv2D(
        kernel, stride, "same", use_bias=False, dtype="mixed_bfloat16"
    )
    network = keras.Model(image := keras.Input((None, None, 3)), layer(image))
    fused = with_fused_kernels(network)
    assert fused.layers[-1] is not layer
    assert_close(*(tf.cast(one(IMAGES), tf.float32) for one in (fused, network)), 0.02)


@pytest.mark.parametrize("kind", [partial(keras.layers.Conv2D, 4), keras.layers.DepthwiseConv2D])
@pytest.mark.parametrize("size", [(5, 20), (30, 9)])
def test_a_wide_atrous_convolution_by_taps_equals_kerass(kind, size):
    layer = kind(3, padding="same", dilation_rate=6, activation="relu", bias_initializer="ones")
    network = keras.Model(image := keras.Input((None, None, 3)), layer(image))
    by_taps, x = with_atrous_by_taps(network), features(3, size=size)
    assert by_taps.layers[-1] is not layer
    assert_close(by_taps(x), network(x), 1e-4)


def test_a_convolution_of_enlarged_maps_that_runs_before_enlarging_keeps_its_result():
    image = keras.Input((None, None, 3))
    small = [keras.layers.Conv2D(256, n, n)(image) for n in (2, 4)]
    joined = keras.layers.Concatenate()([Upsample(2)(small[0]), image, Upsample(4)(small[1])])
    network = keras.Model(image, conv(joined, 5, 3))
    fused, x = with_fused_kernels(network), features(3, size=(12, 20))
    assert not any("upsample" in layer.name for layer in fused.layers)
    assert_close(fused(x), network(x), 1e-4)
