"""What every model in the table must pass."""

import inspect
import pkgutil

import keras
import numpy as np
import pytest
import tensorflow as tf

from marineseg.card import Card
from marineseg.inference.serving import for_inference, save_saved_model
from marineseg.models import MODELS, build_model
from marineseg.training.hardware import dtype_policy
from marineseg.training.kernels import with_fused_kernels
from marineseg.training.loop import make_step
from marineseg.training.optimizers import make_optimizer
from tests.equations import assert_close, features
from tests.support import python, tiny

IMAGES = features(3, size=(64, 64))
MASKS = (IMAGES[..., 0] > 0).astype(np.uint8)
every_model = pytest.mark.parametrize("name", MODELS)


def build(name, classes=3, channels=3):
    keras.utils.set_random_seed(0)
    network = build_model(name, classes, channels, dict(MODELS[name].settings) | tiny(name))
    random = np.random.default_rng(0)
    for weight in network.non_trainable_weights:
        weight.assign(weight + random.uniform(0, 0.2, weight.shape))
    return network


@pytest.mark.parametrize("name", ["ca2hrnet", "cgsegnet", "ca2hrnet-lite", "cgsegnet-lite"])
def test_the_tables_defaults_are_the_builders(name):
    parameters = inspect.signature(pkgutil.resolve_name(MODELS[name].builder)).parameters
    assert {key: parameters[key].default for key, _ in MODELS[name].settings} == dict(
        MODELS[name].settings
    )


@every_model
def test_any_size_and_any_number_of_classes_and_channels(name):
    network = build(name, classes=5, channels=2)
    traced = tf.function(
        network, autograph=False, input_signature=[tf.TensorSpec((None, None, None, 2))]
    )
    for size in ((33, 95), (7, 5)):
        assert traced(features(2, size=size)).shape == (2, *size, 5)


@every_model
def test_gradients_reach_every_weight_and_fused_kernels_keep_them(name):
    network = build(name)

    def gradients(forward):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(forward(IMAGES, training=True) * features(3, 1, (64, 64)))
        return tape.gradient(loss, network.trainable_variables)

    plain, fused = gradients(network), gradients(with_fused_kernels(network))
    for weight, one, other in zip(network.trainable_variables, plain, fused, strict=True):
        assert np.abs(one).max() > 0, weight.path
        assert np.linalg.norm(one - other) <= 0.02 * np.linalg.norm(one) + 1e-7, weight.path


@pytest.mark.parametrize(
    ("name", "precision", "xla"),
    [
        *((name, "mixed_bfloat16", False) for name in MODELS),
        *((name, "mixed_bfloat16", True) for name in MODELS),
        ("cgsegnet", "mixed_float16", True),
        ("cgsegnet-lite", "mixed_float16", True),
    ],
)
def test_training_steps_lower_the_loss(name, precision, xla):
    with dtype_policy(precision):
        network = build(name)
    recipe = MODELS[name].default.model_copy(update={"xla": xla})
    step = make_step(network, make_optimizer(recipe, network), recipe)
    losses = [float(step(IMAGES, MASKS)) for _ in range(8)]
    assert losses[-1] < losses[0]
    assert network.output.dtype == "float32"


@every_model
def test_saved_model_and_its_rewrites_keep_the_result(name, tmp_path):
    network = build(name)
    card = Card(
        model=name,
        classes=("a", "b", "c"),
        colours=[(0, 0, 0)] * 3,
        channels=3,
        bits=8,
        size=(64, 64),
        tile=64,
        simulated=False,
        seed=0,
        data_fingerprint="",
    )
    serving = for_inference(network, card)
    assert len(serving.network.non_trainable_weights) < len(network.non_trainable_weights) / 3
    save_saved_model(serving, tmp_path / "saved")
    frames = np.random.default_rng(0).integers(0, 256, (2, 64, 64, 3), np.uint8)
    served = tf.saved_model.load(tmp_path / "saved").signatures["serving_default"](image=frames)
    standard = (frames.astype(np.float32) - 115) * np.float32(1 / 58)
    assert_close(served["probabilities"], tf.nn.softmax(network(standard)), 1e-3)


@pytest.mark.parametrize("backend", ["tensorflow", "jax"])
def test_every_model_loads_and_runs_in_a_fresh_process(backend):
    np.save("images.npy", IMAGES[:, :40, :50])
    expected = {}
    for name in MODELS:
        network = build(name)
        network.save(f"{name}.keras")
        expected[name] = network(IMAGES[:, :40, :50])
    script = f"""
import keras, numpy as np, ca2hrnet_tf, cgsegnet_tf
assert keras.backend.backend() == {backend!r}
for name in {list(MODELS)}:
    model = keras.saving.load_model(name + ".keras")
    np.save(name, model.predict_on_batch(np.load("images.npy")))
"""
    result = python("-c", script, KERAS_BACKEND=backend)
    assert result.returncode == 0, result.stderr
    for name in MODELS:
        assert_close(np.load(f"{name}.npy"), expected[name], 1e-3)


@pytest.mark.parametrize("name", ["ca2hrnet-lite", "cgsegnet-lite"])
def test_a_lite_model_has_at_most_two_million_parameters(name):
    assert build_model(name, 7, 3, dict(MODELS[name].settings)).count_params() <= 2_000_000


def test_a_model_trains_alone_in_keras_fit():
    network = build("cgsegnet")
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True, ignore_class=255)
    network.compile("adam", loss)
    losses = network.fit(IMAGES, MASKS, epochs=4, verbose=0).history["loss"]
    assert losses[-1] < losses[0]
