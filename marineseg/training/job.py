"""A training job from its starting weights to its scores and SavedModel."""

import shutil
from collections.abc import Sequence

import keras

from blocks_tf.simplify import simplified
from data_tools.augment import Augmentation
from data_tools.cache import FrameCache
from data_tools.sampler import Sampler
from data_tools.splits import scored_part
from marineseg.errors import Diverged
from marineseg.evaluation.api import score_into
from marineseg.inference.engines import Engine, open_serving
from marineseg.inference.serving import save_saved_model
from marineseg.models import build_model
from marineseg.run_folder import Run, RunConfig
from marineseg.runtime import log
from marineseg.training import hardware, weights
from marineseg.training.callbacks import KeepBest, ProgressBar, TensorBoard
from marineseg.training.checkpoint import Checkpoint
from marineseg.training.loop import Trainer
from marineseg.training.plan import Plan
from marineseg.training.validation import Validation


def starting_network(config: RunConfig, run: Run) -> keras.Model:
    keras.utils.set_random_seed(config.seed)
    network = _build(config, config)
    if Checkpoint.file(run).exists():
        return network
    if config.pretrained:
        weights.load_imagenet(network, config.pretrained)
    if config.init:
        weights.load_run(network, Run.open(config.init), config)
    return network


def _build(architecture: RunConfig, config: RunConfig) -> keras.Model:
    """The model of `architecture`, with the classes, channels and precision of `config`."""
    with hardware.dtype_policy(hardware.precision(config.recipe)):
        return build_model(
            architecture.model, len(config.classes), config.channels, architecture.model_settings
        )


def _teacher(config: RunConfig) -> keras.Model | None:
    if not config.teacher:
        return None
    run = Run.open(config.teacher)
    network = _build(run.config, config)
    weights.load_run(network, run, config)
    return simplified(network)


def make_sampler(plan: Plan) -> Sampler:
    recipe = plan.config.recipe
    assert recipe.crop and recipe.batch_size, "the plan fills these in"
    return Sampler(
        FrameCache(plan.dataset, plan.split["train"], plan.config.size),
        recipe.crop,
        recipe.batch_size,
        Augmentation(
            recipe.flip, recipe.flip_vertical, recipe.rotation, recipe.zoom, recipe.colour
        ),
        seed=plan.config.seed,
        focus=recipe.focus,
        clutter=recipe.clutter,
        mosaic=recipe.mosaic,
    )


def run_to_end(
    network: keras.Model, plan: Plan, run: Run, callbacks: Sequence[keras.callbacks.Callback]
) -> None:
    config, recipe, sampler = plan.config, plan.config.recipe, make_sampler(plan)
    validation = Validation(network, config, plan.dataset, plan.split["val"] or plan.split["train"])
    # The user's callbacks count on seeing every epoch.
    trainer = Trainer(
        network, recipe, sampler, validation, join_epochs=not callbacks, teacher=_teacher(config)
    )
    checkpoint = Checkpoint(run, trainer)
    checkpoint.restore()
    own = [KeepBest(run, trainer), TensorBoard(run, trainer), ProgressBar(trainer), checkpoint]
    try:
        trainer.fit([*own, *callbacks], on_interrupt=checkpoint.save)
    except Diverged:
        if (run / "model.keras").exists():
            _finish(plan, run)
        raise
    _finish(plan, run)


def _finish(plan: Plan, run: Run) -> None:
    """Exports and scores the best model, as read back from its file."""
    log.info("Exporting and scoring the best model")
    best = max(reversed(run.history), key=lambda point: point["val_miou"])
    run.write_config(plan.config.model_copy(update={"confirmation": best["confirmation"]}))
    serving = open_serving(run)
    # A resumed run may have exported an earlier best.
    shutil.rmtree(run / "saved_model", ignore_errors=True)
    save_saved_model(serving, run / "saved_model")
    part = scored_part(plan.split)
    engine = Engine("keras", serving.card, serving.run)
    score_into(run.path, engine, plan.dataset, part, plan.split[part], run.history)
