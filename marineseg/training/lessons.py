"""The frames that a network learns from, and the sampler that draws on them."""

import math
import time
from dataclasses import dataclass, replace

import numpy as np

from blocks_tf.losses import PartialLabel
from data_tools import Dataset, Frame
from data_tools.class_matching import is_catch_all
from data_tools.sampling.augment import Augmentation
from data_tools.sampling.cache import FrameCache
from data_tools.sampling.guides import Guides
from data_tools.sampling.sampler import Sampler
from marineseg.runs.folder import RunConfig
from marineseg.runtime.startup import log
from marineseg.training.features import FeatureCache
from marineseg.training.progress import Stage
from marineseg.training.replicas import Replicas
from marineseg.training.state import State

# The most of a budget in minutes that a frozen encoder takes.
ENCODING_SHARE = 0.4


@dataclass(frozen=True)
class Lessons:
    """The frames that a network learns, and the seconds of the budget that making them took."""

    dataset: Dataset
    frames: list[Frame]
    seconds: float = 0.0


def make_sampler(config: RunConfig, lessons: Lessons, guides: Guides | None) -> Sampler:
    recipe, roles = config.recipe, config.class_roles
    assert recipe.crop and recipe.batch_size, "the plan fills these in"
    return Sampler(
        FrameCache(lessons.dataset, lessons.frames, config.size, config.stretch),
        recipe.crop,
        recipe.batch_size,
        Augmentation(
            recipe.flip,
            recipe.flip_vertical,
            recipe.rotation,
            recipe.zoom,
            recipe.colour,
            recipe.weather,
            tuple(roles.ids("water")) if roles.has_water else (),
            recipe.warp,
        ),
        seed=config.training_seed,
        focus=recipe.focus,
        clutter=recipe.clutter,
        mosaic=recipe.mosaic,
        guides=guides,
    )


def encoded(
    lessons: Lessons,
    features: FeatureCache,
    config: RunConfig,
    state: State,
    replicas: Replicas,
    stage: Stage,
) -> Lessons:
    """As many of the frames as the cache and the time allow, whose number goes into `state`."""
    frames = lessons.frames
    order = np.random.default_rng(config.seed).permutation(len(frames))[: features.capacity]
    if not state.encoded_frames:
        started, part = time.monotonic(), stage.part(0, ENCODING_SHARE)
        seconds = 60 * ENCODING_SHARE * (config.recipe.minutes or math.inf)
        chosen = part.within([frames[index] for index in order], seconds, "encoding")
        count = 0
        for frame in chosen:
            features.of(features.pixels(lessons.dataset, frame))
            count += 1
        counts, spent = replicas.gather([count, time.monotonic() - started]).T
        state.encoded_frames = int(counts.min())
        state.earlier_seconds += float(spent[0])
    if state.encoded_frames < len(frames):
        stage.bar.clear()
        log.info(
            stage.named("%d of %d training frames fit the time and the cache"),
            *(state.encoded_frames, len(frames)),
        )
    return replace(lessons, frames=[frames[n] for n in sorted(order[: state.encoded_frames])])


def partial_labels(dataset: Dataset) -> list[PartialLabel]:
    return [
        PartialLabel(value, ids, next((n for n in ids if is_catch_all(dataset.classes[n])), None))
        for value, ids in dataset.partial_labels.items()
    ]
