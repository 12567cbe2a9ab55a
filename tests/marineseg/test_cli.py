import re

import numpy as np
import pytest
from PIL import Image

import marineseg
from marineseg.models.registry import MODELS
from marineseg.training.frames import data_folders
from tests.support import ROOT, SHIP, python, scene, shape, write_labelme

WITHOUT_TENSORFLOW = (
    "import sys; sys.modules['tensorflow'] = None; from marineseg.cli import main; main()"
)


def command(line):
    return python("-c", WITHOUT_TENSORFLOW, *line.split())


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train --model unet9", "ca2hrnet"),
        ("train --model ca2hrnet --data nowhere", "nowhere does not exist"),
        ("train --model ca2hrnet --scenario 9", "1, 2, 3, night"),
        ("train --model ca2hrnet --epochs 1 --minutes 1", "either"),
        ("train --model ca2hrnet --set widht=8", "width"),
        ("train --model cgsegnet --set branches=locl", "'local'"),
        ("train --model ca2hrnet --size big", "size=big"),
        ("train --out nowhere --resume", "not a run folder"),
        ("reproduce table9", "cgsegnet-1"),
        ("reproduce cgsegnet-3 --only hug", "local+hog"),
        ("reproduce cgsegnet-3 --set widht=8", "width"),
        ("reproduce cgsegnet-3 --data nowhere", "nowhere does not exist"),
        ("compare nowhere", "has no scores"),
        ("train --model ca2hrnet-lite --pretrained", "no ImageNet weights"),
        ("train --model ca2hrnet-lite --teacher nowhere", "not a run folder"),
        ("train", "No model is named"),
        ("frames nowhere --out out", "nowhere does not exist"),
        ("frames . --out out --count 0", "from 1 up"),
        ("evaluate nowhere", "does not exist"),
        ("predict nowhere . --out out --write movie", "masks,overlays"),
        ("export . --format onnx --out out", "not a run folder"),
        ("download coco", "massmind"),
    ],
)
def test_a_mistake_exits_2_before_tensorflow_loads(line, message, tmp_path):
    result = command(line)
    assert result.returncode == 2 and message in result.stderr and "Traceback" not in result.stderr
    assert not list(tmp_path.iterdir())


def test_models_are_listed_without_tensorflow():
    lines = command("models").stdout.splitlines()
    assert [line.split()[0] for line in lines[2:]] == list(MODELS)
    assert any(line.split()[:3] == ["unet", "31", "Ronneberger"] for line in lines)


def test_train_and_evaluate_scripts_are_quiet_and_say_simulated(tmp_path):
    from data_tools.simulate import simulate

    simulate("2", tmp_path / "data/scenario2", takes=3)
    tiny = ["width=4", "stem_width=4", "modules=1,1,1", "blocks=1"]
    options = [
        "--model=hrnet",
        "--data=data",
        "--scenario=2",
        "--epochs=1",
        "--size=90x160",
        "--set",
    ]
    trained = python(ROOT / "train.py", *options, *tiny)
    scored = python(ROOT / "evaluate.py", "runs/hrnet-data-2")
    for result in (trained, scored):
        assert result.returncode == 0, result.stderr
        assert "2 simulated test frames" in result.stdout
        assert not re.search(r"WARNING|oneDNN|\.cc:|Warning", result.stderr)
    assert scored.stdout in trained.stdout
    page = (tmp_path / "runs/hrnet-data-2/report.html").read_text()
    assert "simulated" in page and all(
        uri.startswith("data:") for uri in re.findall(r'(?:src|href)="(.*?)"', page)
    )


@pytest.mark.parametrize("name", ["2", "scenario2", "Scenario_02"])
def test_a_scenario_is_a_sub_folder_of_the_users_data(name, tmp_path):
    for folder in (name, "scenario12"):
        (tmp_path / folder).mkdir()
    assert data_folders(tmp_path, "2") == [tmp_path / name]


def test_inspect_lists_problems_and_duplicates_and_escapes_labels(tmp_path):
    for name in ("train/a", "test/b"):
        write_labelme(tmp_path / f"data/{name}.json", [shape("<script>", SHIP["points"])])
    write_labelme(tmp_path / "data/val/c.json", [], scene(5)[0])
    write_labelme(tmp_path / "data/train/bad.json", imageWidth=5)
    result = command("inspect data --masks labels")
    assert result.returncode == 2 and "bad.json" in result.stderr
    assert "1 held-out frames have a near-duplicate" in result.stdout
    page = (tmp_path / "inspect.html").read_text()
    assert "bad.json" in page and "&lt;script&gt;" in page and "<script>" not in page
    assert np.unique(Image.open("labels/a.png")).tolist() == [0, 1]


def test_help_and_version_need_no_tensorflow_and_describe_the_settings():
    assert command("--version").stdout.split() == ["marineseg", marineseg.__version__]
    for name in ("train", "predict", "inspect", "reproduce"):
        assert not re.search(r"<\w|more_changes", command(f"{name} -h").stdout)
    described = marineseg.Recipe.model_fields["focal"].description
    assert described in command("train -h").stdout
    assert described in command("train --model unet --set dice=1 fokal=2").stderr


def test_the_library_leaves_its_callers_process_as_it_was(harbour):
    script = f"""
import os, random, sys, numpy as np, marineseg
def variables():
    return [os.environ.get(key) for key in ("KERAS_BACKEND", "TF_CPP_MIN_LOG_LEVEL",
        "TF_FORCE_GPU_ALLOW_GROWTH", "ORT_DISABLE_TELEMETRY", "HF_HUB_DISABLE_TELEMETRY")]
before, changes = variables(), marineseg.Recipe(epochs=1, trial=3)
run = marineseg.train("ca2hrnet-lite", "{harbour}", recipe=changes, width=4)
marineseg.load(run)
assert variables() == before and "openvino_telemetry" not in sys.modules
assert (run.config.recipe.optimizer, run.config.recipe.trial) == ("muon", 3)
first = random.random()
np.random.seed(7)
marineseg.train(out=run, resume=True)
assert random.random() != first and np.random.rand() == np.random.RandomState(7).rand()
"""
    result = python("-c", script, KERAS_BACKEND="jax", TF_CPP_MIN_LOG_LEVEL="1")
    assert result.returncode == 0, result.stderr
