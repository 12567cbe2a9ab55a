"""Two logical CPU devices, and two workers on loopback, against one device."""

import json
import signal
import socket
from pathlib import Path

import numpy as np
import pytest

from data_tools.sampling.sampler import mosaic_pieces
from marineseg import InputError
from marineseg.config.recipes import Recipe
from marineseg.models.keras_file import all_layers, load_network, save_network
from marineseg.models.registry import MODELS, build_model
from marineseg.runs.folder import Run
from marineseg.training.auto_size import size_for_replicas
from marineseg.training.networks import synchronise_norms
from tests.support import checkpoint, python, read_until, start, tiny, train_command, write_harbour

pytestmark = pytest.mark.xdist_group("devices")

# Five frames to a batch, and five to validate on, so that neither divides evenly.
SETTINGS = {"epochs": 3, "batch_size": 5, "optimizer": "sgd", "learning_rate": 0.003}
TWO_DEVICES = """
import tensorflow as tf
(cpu,) = tf.config.list_physical_devices("CPU")
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
from marineseg.cli import main
main()
"""
# Stops dead in its second epoch, as a machine does that loses power.
DOOMED = """
import os, signal
from marineseg.runtime.startup import start_tensorflow
start_tensorflow()
from marineseg.training.loop import Trainer
learn = Trainer._learn
def doomed(self):
    if self.state.step == 6:
        os.kill(os.getpid(), signal.SIGKILL)
    return learn(self)
Trainer._learn = doomed
from marineseg.cli import main
main()
"""


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_harbour(tmp_path_factory.mktemp("data"), frames=29)


@pytest.fixture(scope="module")
def alone(data, tmp_path_factory):
    out = tmp_path_factory.mktemp("alone") / "run"
    result = python(*train_command(data, out, **SETTINGS))
    assert result.returncode == 0, result.stderr
    return Run(out)


def assert_same_training(run, alone):
    for ours, theirs in zip(checkpoint(run), checkpoint(alone), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=2e-3)
    for ours, theirs in zip(run.history, alone.history, strict=True):
        assert ours["step"] == theirs["step"]
        assert ours["loss"] == pytest.approx(theirs["loss"], rel=1e-3)
        assert ours["val_accuracy"] == pytest.approx(theirs["val_accuracy"], abs=2e-3)
    assert run.metrics["frames"] == alone.metrics["frames"]


@pytest.fixture
def workers():
    started = []

    def launch(*commands):
        with socket.socket() as first, socket.socket() as second:
            for listener in (first, second):
                listener.bind(("127.0.0.1", 0))
            hosts = [f"127.0.0.1:{listener.getsockname()[1]}" for listener in (first, second)]
        for index, command in enumerate(commands):
            config = {"cluster": {"worker": hosts}, "task": {"type": "worker", "index": index}}
            started.append(start(*command, TF_CONFIG=json.dumps(config), no_proxy="127.0.0.1"))
        return started[-2:]

    yield launch
    for process in started:
        process.kill()


def finish(processes):
    logs = [process.communicate(timeout=240)[0] for process in processes]
    return [process.returncode for process in processes], "\n".join(logs)


def test_two_devices_match_one(data, alone):
    result = python("-c", TWO_DEVICES, *train_command(data, "run", **SETTINGS)[2:])
    assert result.returncode == 0 and "among 2 devices" in result.stderr, result.stderr
    assert_same_training(Run.open("run"), alone)


def test_two_devices_learn_in_float16_with_dropout_and_side_outputs(data):
    command = train_command(data, "run", "pspnet", precision="mixed_float16", epochs=2)
    result = python("-c", TWO_DEVICES, *command[2:], "--batch-size=8")
    assert result.returncode == 0, result.stderr
    first, last = Run.open("run").history
    assert last["loss"] < first["loss"]


@pytest.mark.slow
@pytest.mark.parametrize("xla", [False, True])
def test_devices_with_large_shares_keep_their_own_norms_and_may_use_xla(data, xla):
    lowered = "from marineseg.training import job\njob.LEAST_OWN_PIXELS = 1\nmain()"
    command = train_command(data, "run", "ca2hrnet-lite", epochs=8, batch_size=4, xla=xla)
    result = python("-c", TWO_DEVICES.replace("main()", lowered), *command[2:])
    assert result.returncode == 0, result.stderr
    assert f"with XLA {'on' if xla else 'off'}" in result.stderr
    assert Run.open("run").metrics["accuracy"] > 0.7


def test_a_killed_workers_job_resumes_and_matches_one_device(data, alone, workers):
    command = train_command(data, "run", **SETTINGS)
    statuses, log = finish(workers(command, ["-c", DOOMED, *command[2:]]))
    assert statuses[0] != 0 and statuses[1] == -signal.SIGKILL, log
    statuses, log = finish(workers(*[[*command, "--resume"]] * 2))
    assert statuses == [0, 0] and log.count("Resuming at step 4") == 2, log
    assert_same_training(Run.open("run"), alone)


def test_a_signal_to_one_worker_stops_both_and_only_the_chief_writes(data, workers):
    chief, other = workers(
        *(train_command(data, out, epochs=10**6, size=32) for out in ("run", "unused"))
    )
    read_until(chief, "validation mean IoU")
    other.terminate()
    statuses, log = finish([chief, other])
    assert statuses == [128 + signal.SIGTERM] * 2, log
    assert Run.open("run").checkpoint_file.exists() and not Path("unused").exists()


def test_norms_inside_layers_are_synchronised_but_not_in_the_saved_file():
    network = build_model("hrnet-ca", 2, 3, dict(MODELS["hrnet-ca"].settings) | tiny("hrnet-ca"))
    synchronise_norms(network)
    save_network(network, Path("model.keras"))
    norms = sum(weight.name == "moving_mean" for weight in network.weights)
    for model, expected in ((network, norms), (load_network("model.keras"), 0)):
        assert sum(getattr(layer, "synchronized", 0) for layer in all_layers(model)) == expected


def test_every_device_gets_an_image():
    recipe = Recipe(batch_size=32, mosaic=16)
    assert size_for_replicas(recipe, 2, grow_batch=False) == recipe
    assert size_for_replicas(recipe, 8, grow_batch=True) == Recipe(batch_size=256, mosaic=16)
    assert mosaic_pieces(size_for_replicas(recipe, 8, grow_batch=False).mosaic, 32) == 4
    with pytest.raises(InputError, match="among 64 devices"):
        size_for_replicas(recipe, 64, grow_batch=False)
