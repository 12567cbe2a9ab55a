"""The stages before a student learns: fitting its teacher, and labelling footage with it."""

import json
import math
import time
from collections.abc import Callable

from data_tools.splitting.similarity import Signatures
from data_tools.storage import atomic, write_json
from marineseg.config.model_settings import DINOv2Settings
from marineseg.config.recipes import DINOV2
from marineseg.exporting.parity import spread
from marineseg.models.downloads import dinov2_shape, weights_file
from marineseg.models.registry import TEACHER
from marineseg.runs.folder import Run
from marineseg.runs.lineage import learnt_by, write_learnt
from marineseg.runtime.startup import has_usable_gpu, log
from marineseg.training import unlabelled
from marineseg.training.auto_size import size_for_data, size_for_gpu
from marineseg.training.lessons import Lessons
from marineseg.training.networks import sees_batches, teacher_engine
from marineseg.training.plan import Plan
from marineseg.training.progress import Stage

# The most that each stage takes of a budget in minutes.
TEACHER_SHARE, LABELLING_SHARE = 0.2, 0.2
# A decoder on frozen features has learnt what it can after about this long.
LEAST_MINUTES, FRAMES_A_MINUTE, MOST_MINUTES = 0.75, 200, 10
LEAST_CROPS, LEAST_EPOCHS = 3000, 10
# What the student's recipe decides for its teacher too.
SHARED = {"size", "stretch", "crop", "flip", "confirm", "holdout", "trial", "precision", "xla"}
CANDIDATES_A_FRAME = 2
RECORD_FILE = "record.json"


def is_taught(plan: Plan, run: Run) -> bool:
    """Whether a teacher labels frames ahead of training. DINOv2 always does."""
    config = plan.config
    if config.teacher_weights or plan.unlabelled or run.taught_folder.exists():
        return True
    return bool(config.teacher) and not sees_batches(config)


def teach(plan: Plan, run: Run, stage: Stage, fit: Callable[[Plan, Run, Stage], None]) -> None:
    """Fills the run's `taught_folder`, unless that is done. `fit` trains a plan into a run.

    With no footage, the teacher labels the training frames, and so outlines their boxes.
    """
    if run.taught_folder.exists():
        return
    config, started = plan.config, time.monotonic()
    teacher = Run.open(config.teacher) if config.teacher else run.teacher
    if config.teacher_weights:
        started -= sum(point["seconds"] for point in teacher.history[-1:])
        if not teacher.is_finished:
            fit(_teachers_plan(plan, teacher), teacher, stage.part(0, 0.5, "teacher"))
    most = config.recipe.unlabelled_frames
    with atomic(run.taught_folder) as folder:
        looked_at = CANDIDATES_A_FRAME * most
        frames = (
            unlabelled.footage(plan.unlabelled, plan.split, looked_at)
            if plan.unlabelled
            else map(plan.dataset.image, spread(plan.split["train"], looked_at))
        )
        files = unlabelled.pick(frames, looked_at, config, folder / "images", stage.part(0.5, 0.55))
        seconds = 60 * LABELLING_SHARE * (config.recipe.minutes or math.inf)
        engine = teacher_engine(teacher)
        count = unlabelled.label(files[:most], engine, config, seconds, stage.part(0.55, 1))
        for file in files[count:]:
            file.unlink()
        write_json(folder / RECORD_FILE, {"seconds": time.monotonic() - started})
    stage.bar.clear()
    kind = "unlabelled" if plan.unlabelled else "training"
    log.info("The teacher labelled %d of %d %s frames", count, len(files), kind)


def taught_lessons(plan: Plan, run: Run, is_chief: bool) -> Lessons:
    """The labelled training frames, and those that the teacher labelled."""
    dataset, frames = unlabelled.with_taught(plan.dataset, run.taught_folder)
    if is_chief and not run.checkpoint_file.exists():
        write_learnt(run, Signatures.joined([learnt_by(run, dataset), Signatures.of(frames)]))
    seconds = json.loads((run.taught_folder / RECORD_FILE).read_bytes())["seconds"]
    return Lessons(dataset, [*plan.split["train"], *frames], seconds)


def _teachers_plan(plan: Plan, teacher: Run) -> Plan:
    if teacher.exists():
        return Plan(teacher.config, plan.dataset, plan.split, resumes=True, is_teachers=True)
    config, frames = plan.config, len(plan.split["train"])
    student, weights = config.recipe, str(config.teacher_weights)
    enough = min(LEAST_MINUTES + frames / FRAMES_A_MINUTE, MOST_MINUTES)
    budget = {
        "minutes": student.minutes and min(TEACHER_SHARE * student.minutes, enough),
        "epochs": student.epochs and max(LEAST_CROPS // frames, LEAST_EPOCHS),
    }
    usual = size_for_gpu(DINOV2, from_scratch=False) if has_usable_gpu() else DINOV2
    recipe = usual.model_copy(update=student.model_dump(include=SHARED) | budget)
    changes = {
        "model": TEACHER,
        "own_model": False,
        "model_settings": DINOv2Settings(**dinov2_shape(weights_file(weights))).model_dump(),
        "recipe": size_for_data(recipe, plan.dataset, plan.split["train"], config.class_roles),
        "tile": recipe.tile,
        "pretrained": weights,
        "init": None,
        "teacher_weights": None,
        "unlabelled": [],
    }
    return Plan(config.model_copy(update=changes), plan.dataset, plan.split, is_teachers=True)
