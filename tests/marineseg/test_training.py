import shutil
import signal
from dataclasses import replace
from pathlib import Path
from string import ascii_letters
from unittest import mock

import keras
import numpy as np
import pytest
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import marineseg
from data_tools import open_dataset
from marineseg.evaluation.summary import summary
from marineseg.metrics.scorer import Scorer
from marineseg.models.keras_file import load_network
from marineseg.models.registry import build_model
from marineseg.runs.folder import Run
from marineseg.runtime.errors import Interrupted
from marineseg.training.plan import Request, plan_new
from marineseg.training.weights import load_run
from tests.support import python, save, scene, train_tiny, write_harbour, write_labelme


def test_a_run_learns_and_leaves_its_whole_folder(run):
    files = ("config.json", "split.json", "model.keras", "metrics.json", "report.html")
    assert all((run / name).exists() for name in (*files, "checkpoint", "saved_model"))
    assert run.metrics["split"] == "test" and run.metrics["miou"] > 0.85
    assert run.history[-1]["step"] == 25 * 4
    tags = EventAccumulator(str(run / "tensorboard")).Reload().Tags()["tensors"]
    assert {"loss", "learning_rate", "val_iou/water", "image, truth, prediction, error/0"} <= set(
        tags
    )


def test_the_kept_model_is_the_best_on_validation(run):
    best = max(point["val_miou"] for point in run.history)
    assert marineseg.evaluate(run, split="val")["miou"] == pytest.approx(best, abs=1e-3)
    assert run.metrics["split"] == "test"


def test_tensorflow_alone_gives_the_scored_masks_from_a_moved_run(run, harbour, tmp_path):
    moved = shutil.copytree(run, tmp_path / "moved")
    assert marineseg.evaluate(moved, out="scored")["confusion"] == run.metrics["confusion"]
    script = f"""
import sys, tensorflow as tf
for name in ("marineseg", "ca2hrnet_tf", "blocks_tf"):
    sys.modules[name] = None
model = tf.saved_model.load("moved/saved_model")
image = tf.io.decode_png(tf.io.read_file("{harbour}/images/test/7.png"))
mask = model.signatures["serving_default"](image=image[None])["mask"]
tf.io.write_file("alone.png", tf.io.encode_png(mask[0, ..., None]))
"""
    result = python("-c", script)
    assert result.returncode == 0, result.stderr
    assert np.array_equal(Image.open("alone.png"), Image.open("scored/masks/7.png"))


def test_a_run_is_never_overwritten(run, harbour):
    with pytest.raises(marineseg.InputError, match="already holds a run"):
        train_tiny(harbour, run)
    with pytest.raises(marineseg.InputError, match="holds a run"):
        marineseg.evaluate(run, split="train", out=run)
    with pytest.raises(marineseg.InputError, match="epochs=25, not 3"):
        marineseg.train(out=run, resume=True, epochs=3)


@pytest.mark.parametrize(
    "model", [pytest.param("cgsegnet", marks=pytest.mark.slow), "ca2hrnet-lite"]
)
def test_a_stopped_run_resumes_to_the_same_weights(model, harbour):
    def stop(batch, logs):
        if batch == 1 and Run.open("broken").history:
            signal.raise_signal(signal.SIGTERM)

    whole = train_tiny(harbour, "whole", model, epochs=3)
    with pytest.raises(Interrupted):
        callback = keras.callbacks.LambdaCallback(on_train_batch_end=stop)
        train_tiny(harbour, "broken", model, epochs=3, callbacks=[callback])
    counting = mock.patch.object(Scorer, "count", autospec=True, side_effect=Scorer.count)
    with pytest.raises(Interrupted), counting as count:
        callback = keras.callbacks.LambdaCallback()
        callback.on_test_begin = lambda logs: signal.raise_signal(signal.SIGTERM)
        marineseg.train(out="broken", resume=True, callbacks=[callback])
    assert count.call_count == 1 and len(Run.open("broken").history) == 1
    resumed = marineseg.train(out="broken", resume=True)
    weights = (load_network(run.model_file).get_weights() for run in (whole, resumed))
    assert all(map(np.array_equal, *weights))
    assert resumed.history[-1]["loss"] == whole.history[-1]["loss"]
    assert [point["step"] for point in resumed.history] == [4, 8, 12]


def test_keras_callbacks_can_steer_and_stop_training(harbour):
    callbacks = [
        keras.callbacks.EarlyStopping("val_miou", min_delta=1, patience=2, mode="max"),
        keras.callbacks.LearningRateScheduler(
            lambda epoch, rate: rate / 100 if epoch == 2 else 1e-4
        ),
        keras.callbacks.CSVLogger("log.csv"),
    ]
    run = train_tiny(harbour, "run", precision="mixed_bfloat16", callbacks=callbacks, epochs=4)
    assert [point["learning_rate"] for point in run.history] == pytest.approx([1e-4, 1e-4, 1e-6])
    assert "val_miou" in (run.path.parent / "log.csv").read_text()
    assert {layer.compute_dtype for layer in load_network(run.model_file).layers} == {"float32"}


def test_a_nan_loss_stops_training_and_keeps_the_best_model(harbour):
    class Spoil(keras.callbacks.Callback):
        def on_epoch_end(self, epoch, logs=None):
            self.model.get_layer("classifier").bias.assign([np.nan] * 3)

    with pytest.raises(marineseg.Diverged, match="nan at step 4"):
        train_tiny(harbour, "run", "hrnet", callbacks=[Spoil()])
    assert all(np.isfinite(w).all() for w in load_network(Run.open("run").model_file).get_weights())


def test_thermal_frames_train_on_a_time_budget_and_ignore_their_offset(tmp_path):
    data = write_harbour(tmp_path / "data", thermal=True)
    run = train_tiny(data, "run", "cgsegnet", epochs=None, minutes=0.03)
    assert (run.config.bits, run.config.channels) == (16, 1) and run.history[-1]["seconds"] >= 1.8
    predictor, frame = marineseg.load(run / "saved_model"), scene(99)[0][..., 0].astype(np.uint16)
    cold, hot = (predictor.predict(frame * 4 + offset).probabilities for offset in (1000, 15000))
    assert np.abs(cold - hot).max() < 1e-3 < cold.std()


def test_init_keeps_shared_classes_by_name(run):
    config = run.config.model_copy(update={"classes": ("water", "ship"), "channels": 1})
    network = build_model("ca2hrnet", 2, 1, config.model_settings)
    load_run(network, run, config)
    old, new = load_network(run.model_file).get_weights(), network.get_weights()
    assert np.array_equal(new[-2][..., 0], old[-2][..., 1]) and np.array_equal(new[5], old[5])
    assert np.allclose(new[0], old[0].sum(2, keepdims=True))


def test_a_teacher_outweighs_wrong_labels_and_is_matched_by_class_name(run, harbour, tmp_path):
    data = shutil.copytree(harbour, tmp_path / "data")
    (data / "classes.txt").write_text("water\nobstacle\nsky\n")
    student = train_tiny(data, "student", "ca2hrnet-lite", teacher=run, distillation=50, epochs=10)
    assert student.config.teacher == str(run.path)
    image, truth = scene(50)
    mask = marineseg.load(student / "saved_model").predict(image).mask
    assert np.mean(np.array([1, 0, 2])[mask] == truth) > 0.85


def shuffled_copy(data, folder):
    """The same frames under other names, brightened, with half of the training ones in test."""
    for number, (image, mask) in enumerate(open_dataset(data)):
        part, name = ("train", "val", "test", "test")[number % 4], f"{ascii_letters[number]}.png"
        save(Path(folder, "images", part, name), image // 8 * 7 + 20)
        save(Path(folder, "masks", part, name), mask)
    shutil.copy(data / "classes.txt", folder)
    return open_dataset(folder)


@pytest.mark.parametrize("way", ["init", "teacher"])
def test_frames_that_an_earlier_run_learnt_are_never_tested_on(way, run, harbour):
    copy = shuffled_copy(harbour, "copy")
    request = Request("ca2hrnet", "copy", None, None, 0, False, None, {})
    plan = plan_new(replace(request, **{way: run}))
    learnt = {
        ascii_letters[n] for n, f in enumerate(open_dataset(harbour).frames) if f.split == "train"
    }
    fresh = {Path(f.name).stem for f in copy.frames if f.split == "test"} - learnt
    assert fresh and {Path(frame.name).stem for frame in plan.split["test"]} == fresh


def test_a_run_remembers_what_its_ancestors_learnt_after_they_are_gone(run, harbour):
    for index in range(6):
        for folder, pixels in zip(("images", "masks"), scene(200 + index), strict=True):
            save(Path("other", folder, f"{index}.png"), pixels)
    shutil.copy(harbour / "classes.txt", "other")
    child = train_tiny("other", "child", init=shutil.copytree(run, "parent"), epochs=1)
    shutil.rmtree("parent")
    metrics = marineseg.evaluate(child, harbour, split="all")
    assert metrics["learnt_frames"] == 16 and "16 of these 24 frames" in summary(metrics)
    alone = shutil.copytree(child / "saved_model", "alone")
    assert marineseg.evaluate(alone, harbour, split="all")["learnt_frames"] == 16
    assert run.metrics["learnt_frames"] == 0


def test_a_teacher_must_know_every_class(run, tmp_path):
    for index in range(5):
        write_labelme(tmp_path / "data" / f"{index}.json", image=scene(index)[0])
    with pytest.raises(marineseg.InputError, match="cannot teach 'background', 'ship'"):
        train_tiny("data", "student", "ca2hrnet-lite", teacher=run)


def test_data_with_no_foreground_is_refused_and_leaves_no_run(tmp_path):
    for index in range(5):
        write_labelme(tmp_path / "data" / f"{index}.json", [], scene(index)[0])
    with pytest.raises(marineseg.InputError, match="no foreground"):
        train_tiny("data", "run")
    assert not (tmp_path / "run").exists()


def test_hub_weights_are_fetched_by_name_and_a_failure_leaves_no_run(harbour, monkeypatch):
    def unreachable(repository, file, revision):
        raise ConnectionError

    monkeypatch.setattr("huggingface_hub.hf_hub_download", unreachable)
    with pytest.raises(marineseg.InputError, match="timm/resnet18.a1_in1k.*--weights FILE"):
        train_tiny(harbour, "run", "cgsegnet", pretrained=True)
    assert not Path("run").exists()
