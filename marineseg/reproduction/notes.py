"""What a reader must know before setting a study's figures beside its paper's."""

from marineseg.config.settings import as_text
from marineseg.models.registry import MODELS
from marineseg.reproduction.study import Study

MASSMIND_FRAMES = 2916


def data_note(study: Study) -> str:
    dataset = study.plan.dataset
    count = f"{len(study.plan.split[study.part])} {study.part} frames"
    if dataset.simulated:
        return f"Scores are on {count} of simulated data, so they reproduce no paper."
    scored = f"Scores are on {count} of {dataset.name}."
    if not study.table.published:
        return scored
    is_massmind = dataset.layout == "massmind" and len(dataset) == MASSMIND_FRAMES
    if is_massmind and study.table.lead == "cgsegnet":
        return f"{scored} This is the paper's data, but its split is not published."
    return f"{scored} This is not the paper's data, so its figures do not compare with these."


def budget_note(study: Study) -> str:
    recipe = study.recipe
    height, width = recipe.size or study.plan.config.size
    budget = f"epochs={recipe.epochs}" if recipe.epochs else f"minutes={recipe.minutes:g}"
    note = f"Rows share a split and a recipe, from random weights: {budget} at {height}x{width}."
    if study.model_changes:
        changes = ", ".join(f"{key}={as_text(value)}" for key, value in study.model_changes.items())
        note += f" The models are changed from their published form: {changes}."
    if not study.table.published:
        return note
    if recipe == MODELS[study.table.lead].paper:
        return f"{note} This is the paper's recipe and budget for its own model, as we read them."
    return f"{note} This is not the paper's recipe or budget."


def method_notes(study: Study, runs: int, device: str) -> list[str]:
    noise = (
        f"Figures are means of {runs} runs. Differences in mean IoU are from {study.table.lead}, "
        "by a paired bootstrap over frames, widened by the spread between runs."
        if runs > 1
        else f"Each row is one run. Differences in mean IoU are from {study.table.lead}, by a "
        "paired bootstrap over frames, which leaves out the variance between runs."
    )
    notes = [noise]
    if "fps" in study.table.columns:
        theirs = " The paper's are from an RTX 3090." if study.table.published else ""
        notes.append(f"FPS is frame to mask, in float32 TensorFlow on the {device}.{theirs}")
    if "ship_f1" in study.table.columns:
        notes.append("Precision and F1 are the ship's, or the mean over the object classes.")
    if study.table.published:
        notes.append('Columns headed "paper" are the published figures.')
    return notes
