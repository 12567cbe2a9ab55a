"""The networks of a training job: the one that learns, and its teacher."""

import keras

from blocks_tf.simplify import simplified
from data_tools import InputError
from marineseg.engines.engine import Engine
from marineseg.engines.serving import Serving
from marineseg.engines.tensorflow_engines import KerasEngine
from marineseg.models.keras_file import all_layers, load_network
from marineseg.models.registry import TEACHER, build_model
from marineseg.runs.folder import Run, RunConfig
from marineseg.training import hardware, weights
from marineseg.training.features import reusing_features
from marineseg.training.own_model import adapted


def starting_network(config: RunConfig, run: Run, own: keras.Model | None) -> keras.Model:
    """Call it in the strategy's scope."""
    if not config.own_model:
        network = _build(config, config)
    elif run.start_file.exists():
        network = load_network(run.start_file)
    elif own:
        network = adapted(own, config)
    else:
        raise InputError(f"{run.path} stopped before it stored your model. Pass the model again.")
    if config.pretrained and not run.checkpoint_file.exists():
        weights.load_published(network, config.pretrained)
    if config.init and not run.checkpoint_file.exists():
        weights.load_run(network, Run.open(config.init), config)
    return network


def synchronise_norms(network: keras.Model) -> None:
    """Has batch normalisation take its statistics over all devices."""
    for layer in all_layers(network):
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.synchronized = True


def sees_batches(config: RunConfig) -> bool:
    """Whether a teacher does. DINOv2 needs whole frames, and is far too slow for it."""
    return bool(config.teacher) and Run.open(str(config.teacher)).config.model != TEACHER


def teacher_network(config: RunConfig) -> keras.Model | None:
    if not sees_batches(config):
        return None
    run = Run.open(str(config.teacher))
    network = _build(run.config, config)
    weights.load_run(network, run, config)
    return simplified(network)


def teacher_engine(run: Run) -> Engine:
    """In the precision of training, which is faster and finds its features in the cache."""
    network = _build(run.config, run.config)
    weights.load_run(network, run, run.config)
    return reusing_features(KerasEngine(Serving(simplified(network), run.card)))


def _build(architecture: RunConfig, config: RunConfig) -> keras.Model:
    """The model of `architecture`, with the classes, channels and precision of `config`."""
    with hardware.dtype_policy(hardware.precision(config.recipe)):
        return build_model(
            architecture.model, len(config.classes), config.channels, architecture.model_settings
        )
