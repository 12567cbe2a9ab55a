import csv
import shutil
import signal
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import marineseg
from marineseg.models.registry import MODELS
from marineseg.reproduction.catalogue import TABLES
from marineseg.reproduction.notes import budget_note, data_note
from marineseg.reproduction.study import plan_study
from tests.support import ROOT, read_until, start


def study(name, data, recipe=None, seeds=1, **settings):
    return plan_study(name, data, None, recipe, seeds, None, settings)


@pytest.mark.parametrize("name", TABLES)
def test_rows_are_distinct_models_on_one_recipe(name, harbour):
    planned = study(name, harbour, seeds=2, minutes=1)
    trials = [trial for row in planned.trials.values() for trial in row]
    assert len({trial.run.path for trial in trials}) == 2 * len(TABLES[name].rows) >= 14
    recipe = planned.recipe.model_dump(exclude={"trial"})
    assert all(trial.settings.items() >= recipe.items() for trial in trials)


def test_tables_share_a_run_until_a_setting_changes(harbour):
    def folder(table, row, **settings):
        return study(table, harbour, **settings).trials[row][0].run

    assert folder("cgsegnet-1", "cgsegnet") == folder("cgsegnet-4", "amf+hdf")
    assert folder("cgsegnet-1", "unet") != folder("cgsegnet-1", "unet", epochs=1)


def test_published_class_scores_give_the_published_means():
    for row in TABLES["cgsegnet-1"].rows:
        by_class = [value for key, value in row.paper.items() if key.startswith("iou/")]
        assert np.mean(by_class) == pytest.approx(row.paper["miou"], abs=0.02), row.name
    assert {row.model for name in TABLES if name != "all" for row in TABLES[name].rows} == {
        name for name in MODELS if not name.endswith(("-lite", "dinov2"))
    }


def test_notes_say_what_is_not_the_papers(harbour):
    faithful = study("cgsegnet-1", harbour, "paper")
    assert "is the paper's recipe" in budget_note(faithful)
    assert "not the paper's data" in data_note(faithful)
    changed = budget_note(study("cgsegnet-1", harbour, "paper", epochs=2, width=8))
    assert "not the paper's recipe" in changed and "width=8" in changed
    plan = replace(faithful.plan, dataset=replace(faithful.plan.dataset, simulated=True))
    assert "simulated" in data_note(replace(faithful, plan=plan))


def test_a_table_outlasts_an_interruption_and_a_failed_row(harbour, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    data = Path(shutil.copytree(harbour, "data"))
    (data / "classes.txt").write_text("=1+1|<script>_\nwater\nsky\n")
    settings = {"epochs": 6, "width": 4, "local_depths": "1,1,1,1", "global_depths": "1,1,1,1"}
    changes = [f"{key}={value}" for key, value in settings.items()]
    options = ["--data=data", "--only=fcn,unet,cgsegnet", "--set", *changes]
    runs = {name: row[0].run for name, row in study("cgsegnet-1", data, **settings).trials.items()}
    runs["fcn"].path.mkdir(parents=True)
    (runs["fcn"] / "in the way").touch()
    with start("-m", "marineseg", "reproduce", "cgsegnet-1", *options) as process:
        read_until(process, "validation mean IoU")
        process.terminate()
        assert "Run the same command to go on" in process.communicate()[0]
    assert process.returncode == 128 + signal.SIGTERM
    begun = runs["unet"].history
    outcome = marineseg.reproduce("cgsegnet-1", data, only=["fcn", "unet", "cgsegnet"], **settings)
    assert list(outcome.failures) == ["fcn"] and runs["unet"].history[: len(begun)] == begun
    assert runs["unet"].split_names == runs["cgsegnet"].split_names
    lines = outcome.path.with_suffix(".csv").read_text().splitlines()
    fcn, unet, ours = csv.DictReader(lines)
    assert (fcn["verdict"], fcn["paper: mIoU"], ours["paper: mIoU"]) == ("failed", "67.99", "78.30")
    assert float(unet["mIoU"]) == pytest.approx(100 * runs["unet"].metrics["miou"], abs=0.006)
    assert not any(cell.startswith("=") for cell in unet)
    markdown, latex = (outcome.path.with_suffix(end).read_text() for end in (".md", ".tex"))
    assert r"=1+1\|&lt;script&gt;" in markdown and r"\_" in latex
    assert all("not the paper's data" in text for text in (markdown, latex, unet["notes"]))
    assert Image.open(outcome.path.with_suffix(".png")).width > 600
