"""Runs that earlier releases stored must open whole, and score the same. Never make them again.

Each archive in tests/stored holds a tiny run and the simulated frames that it was trained on.
"""

import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

import marineseg
from marineseg.models.keras_file import VERSION_MEMBER
from marineseg.models.registry import build_model
from marineseg.runs.card import FORMAT_VERSION
from marineseg.runs.folder import Run
from tests.support import ROOT, scene

STORED = ROOT / "tests/stored"
every_run = pytest.mark.parametrize("name", sorted(file.stem for file in STORED.glob("*.zip")))


def unpack(name):
    shutil.unpack_archive(STORED / f"{name}.zip")
    return Run.open("run")


def test_the_current_format_has_a_run_of_each_papers_model():
    for model in ("ca2hrnet", "cgsegnet"):
        assert (STORED / f"{model}-format-{FORMAT_VERSION}.zip").exists()


@every_run
def test_it_scores_the_same(name):
    run = unpack(name)
    stored = run.metrics
    for model, out in ((run, "rescored"), (run / "saved_model", "exported")):
        metrics = marineseg.evaluate(model, out=out)
        # Another CPU may round a pixel on an outline the other way.
        assert np.abs(np.subtract(metrics["confusion"], stored["confusion"])).sum() <= 4
    assert marineseg.compare([run, "exported"]).differences[1].value == pytest.approx(0, abs=1e-3)
    assert stored["simulated"] and stored["accuracy"] > 0.8


@every_run
def test_training_goes_on_from_its_checkpoint(name):
    run = unpack(name)
    config, last = run.config, run.history[-1]
    longer = config.recipe.model_copy(update={"epochs": config.recipe.epochs + 1})
    run.write_config(config.model_copy(update={"recipe": longer}))
    with safetensors.safe_open(run.checkpoint_file, "np") as stored:
        state = json.loads(stored.metadata()["state"]) | {"finished": False}
    values = safetensors.numpy.load(run.checkpoint_file.read_bytes())
    safetensors.numpy.save_file(values, run.checkpoint_file, {"state": json.dumps(state)})
    resumed = marineseg.train(out=run, resume=True).history[-1]
    assert resumed["step"] > last["step"]
    assert resumed["val_accuracy"] == pytest.approx(last["val_accuracy"], abs=0.02)


def test_a_stored_confirmation_level_is_not_applied_and_its_export_is_called_old(caplog):
    run, frame = unpack("ca2hrnet-format-1"), scene(0)[0]
    before = marineseg.load(run).predict(frame).probabilities
    config = json.loads((run / "config.json").read_bytes())
    (run / "config.json").write_text(json.dumps(config | {"confirmation": 0.999999}))
    assert np.array_equal(marineseg.load(run).predict(frame).probabilities, before)
    assert "Export it again" not in caplog.text
    marineseg.load(run / "saved_model")
    assert "Export it again" in caplog.text


def test_a_newer_format_is_refused_by_name():
    run, newer = unpack("ca2hrnet-format-1"), {"format_version": FORMAT_VERSION + 1}
    with zipfile.ZipFile(run.model_file, "a") as archive:
        archive.writestr(VERSION_MEMBER, json.dumps(newer))
    message = f"has format version {FORMAT_VERSION + 1}"
    with pytest.raises(marineseg.InputError, match=f"model.keras {message}"):
        marineseg.evaluate(run)
    Path("run/config.json").write_text(json.dumps(newer))
    with pytest.raises(marineseg.InputError, match=f"config.json {message}"):
        marineseg.evaluate(run)


def test_a_new_keras_file_states_its_format(run):
    stamp = zipfile.Path(run.model_file, VERSION_MEMBER).read_text()
    assert json.loads(stamp) == {"format_version": FORMAT_VERSION}


def test_a_swin_unet_from_before_its_skips_were_a_setting_keeps_them():
    run = unpack("cgsegnet-format-1")
    config = json.loads((run / "config.json").read_bytes())
    settings = {"width": 8, "depths": [2, 1, 1, 1], "drop_path": 0.1}
    config |= {"model": "swin-unet", "model_settings": settings}
    (run / "config.json").write_text(json.dumps(config))
    assert run.config.model_settings == settings | {"skips": "outputs"}
    for skips, source in (("outputs", "Add"), ("inputs", "LayerNormalization")):
        network = build_model("swin-unet", 2, 1, settings | {"skips": skips})
        join = [layer for layer in network.layers if "concatenate" in layer.name][-1]
        maker = next(layer for layer in network.layers if layer.output is join.input[1])
        assert type(maker).__name__ == source
