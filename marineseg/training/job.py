"""A training job from its starting weights to its scores and SavedModel."""

import errno
import math
import os
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial

import keras
import tensorflow as tf

from data_tools import InputError
from data_tools.splitting.splits import scored_frames
from data_tools.storage import digest
from marineseg.engines.opening import open_run
from marineseg.engines.serving import Serving
from marineseg.evaluation.scoring import score_into
from marineseg.exporting.converters import write_saved_model
from marineseg.models.dinov2 import ALIGNED_STRIDE
from marineseg.models.keras_file import save_network
from marineseg.runs.folder import Run
from marineseg.runtime.errors import Diverged, WorkerLost
from marineseg.runtime.startup import log, seeded
from marineseg.training import hardware, networks
from marineseg.training.auto_size import size_for_replicas
from marineseg.training.calibration import calibrate
from marineseg.training.callbacks import KeepBest, ProgressBar, TensorBoard
from marineseg.training.checkpoint import Checkpoint, stored_state
from marineseg.training.features import FeatureCache, has_frozen_encoder, reusing_features
from marineseg.training.lessons import Lessons, encoded, make_sampler
from marineseg.training.loop import Trainer
from marineseg.training.plan import Plan
from marineseg.training.progress import Stage, new_bar
from marineseg.training.replicas import Replicas
from marineseg.training.run_lock import locked_run
from marineseg.training.state import State
from marineseg.training.teaching import (
    LABELLING_SHARE,
    TEACHER_SHARE,
    is_taught,
    taught_lessons,
    teach,
)
from marineseg.training.validation import Validation

# A device with this many pixels a step has enough for batch normalisation, even at stride 32.
# Synchronising costs CA2HRNet about 1,500 exchanges a step.
LEAST_OWN_PIXELS = 2**18


def run_job(
    plan: Plan,
    run: Run,
    own_model: keras.Model | None,
    callbacks: Sequence[keras.callbacks.Callback],
    strategy: tf.distribute.Strategy | None,
) -> None:
    replicas = Replicas(strategy)
    recipe = size_for_replicas(plan.config.recipe, replicas.size, plan.batch_is_ours)
    plan = replace(plan, config=plan.config.model_copy(update={"recipe": recipe}))
    if replicas.size > 1:
        log.info(
            "Sharing each batch of %d crops among %d devices", recipe.batch_size, replicas.size
        )
    try:
        _check_agreement(replicas, plan, run)
        with new_bar(replicas.is_chief) as bar:
            _run(plan, run, Stage(bar), replicas, own_model, callbacks)
    except (tf.errors.UnavailableError, tf.errors.AbortedError, tf.errors.CancelledError) as error:
        if replicas.workers == 1:
            raise
        raise WorkerLost from error
    except tf.errors.ResourceExhaustedError as error:
        # TensorFlow has one error for a full disk and for a full GPU.
        if os.strerror(errno.ENOSPC) in error.message:
            raise OSError(error.message) from error
        raise


def _run(
    plan: Plan,
    run: Run,
    stage: Stage,
    replicas: Replicas,
    own_model: keras.Model | None = None,
    callbacks: Sequence[keras.callbacks.Callback] = (),
) -> None:
    config, lessons = plan.config, Lessons(plan.dataset, plan.split["train"])
    with replicas.strategy.scope(), seeded(config.training_seed):
        network = networks.starting_network(config, run, own_model)
    with replicas.leaving_together(), locked_run(run, plan) if replicas.is_chief else nullcontext():
        if replicas.is_chief and config.own_model and not run.start_file.exists():
            save_network(network, run.start_file)
        if is_taught(plan, run):
            if replicas.is_chief:
                alone = partial(_run, replicas=Replicas(tf.distribute.get_strategy()))
                teach(plan, run, stage.part(0, TEACHER_SHARE + LABELLING_SHARE), alone)
            replicas.gather([0])
            lessons = taught_lessons(plan, run, replicas.is_chief)
            stage = stage.part(stage.bar.n, 1, "student")
        _train(network, plan, run, callbacks, replicas, stage, lessons)


def _check_agreement(replicas: Replicas, plan: Plan, run: Run) -> None:
    """Workers on different plans would train on in silence, to no sound result."""
    config = plan.config
    shared = config.card, config.model_settings, config.recipe, run.checkpoint_file.exists()
    keys = replicas.gather([int(digest(shared)[:12], 16)])
    if (keys != keys[0]).any():
        raise InputError(
            "The workers differ in their settings, data or checkpoint. Give each the same "
            "command, the same frames, and a run folder that all of them can read."
        )


def _train(
    network: keras.Model,
    plan: Plan,
    run: Run,
    callbacks: Sequence[keras.callbacks.Callback],
    replicas: Replicas,
    stage: Stage,
    lessons: Lessons,
) -> None:
    config, guides = plan.config, None
    state = stored_state(run) or State(earlier_seconds=lessons.seconds)
    if has_frozen_encoder(network):
        features = FeatureCache(Serving(network, config))
        lessons = encoded(lessons, features, config, state, replicas, stage)
        guides = features.guides(lessons.dataset, lessons.frames, ALIGNED_STRIDE)
        stage = stage.part((stage.bar.n - stage.start) / (stage.end - stage.start), 1)
    sampler = make_sampler(config, lessons, guides)
    frames = plan.split["val"] or plan.split["train"]
    validation = Validation(network, config, plan.dataset, frames, replicas)
    if replicas.size > 1 and math.prod(sampler.shape) < replicas.size * LEAST_OWN_PIXELS:
        networks.synchronise_norms(network)
    stage.bar.clear()
    log.info(stage.named("%s"), hardware.describe(config.recipe, network))
    with replicas.strategy.scope():
        teacher = networks.teacher_network(config)
        trainer = Trainer(
            network, config.recipe, sampler, validation, replicas, state, callbacks, teacher
        )
    checkpoint = Checkpoint(run, trainer)
    checkpoint.restore()
    if not replicas.is_chief:
        trainer.fit((), on_interrupt=lambda: None)
        return
    run.write_history(trainer.state.history)
    own = [
        KeepBest(run, trainer),
        checkpoint,
        TensorBoard(run, trainer),
        ProgressBar(trainer, stage),
    ]
    try:
        trainer.fit(own, on_interrupt=checkpoint.save)
    except Diverged:
        if run.model_file.exists():
            _finish(plan, run)
        raise
    _finish(plan, run)


def _finish(plan: Plan, run: Run) -> None:
    """Exports and scores the best model, as read back from its file."""
    log.info("Scoring the teacher" if plan.is_teachers else "Exporting and scoring the best model")
    reference = None if plan.is_teachers else open_run(run)
    engine = reusing_features(reference) if reference else networks.teacher_engine(run)
    frames = plan.split["val"] if plan.config.recipe.confirm else []
    run.write_config(run.config.model_copy(update=calibrate(engine, plan.dataset, frames)))
    engine.card = run.card
    if reference:
        reference.serving.card = run.card
        write_saved_model(reference.serving, run.saved_model)
    score_into(run.path, engine, plan.dataset, scored_frames(plan.split), run)
