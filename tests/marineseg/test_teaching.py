"""`--model dinov2`, `--teacher dinov2` and `--unlabelled`, on a tiny random encoder."""

import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

import marineseg
from data_tools import open_dataset
from data_tools.images import read_image
from data_tools.sampling.augment import Augmentation
from data_tools.sampling.cache import FrameCache
from data_tools.sampling.guides import Guides
from data_tools.sampling.sampler import Sampler
from data_tools.splitting.held_out import HeldOut
from data_tools.splitting.splits import split_dataset
from data_tools.storage import cache_folder, file_sizes
from marineseg.engines.opening import open_run
from marineseg.evaluation.summary import summary
from marineseg.training import features, teaching, unlabelled
from marineseg.training.plan import Request, plan_new
from tests.equations import assert_close
from tests.support import (
    save,
    scene,
    train_tiny,
    write_coco,
    write_dinov2,
    write_harbour,
    write_video,
)


@pytest.mark.parametrize(
    ("size", "crop", "mosaic"), [((64, 96), (64, 96), 1), ((96, 96), (32, 48), 4)]
)
def test_a_guide_lies_where_its_frame_does_in_the_crop(size, crop, mosaic, harbour):
    dataset = open_dataset(harbour)
    cache = FrameCache(dataset, dataset.frames, size)

    def canvas(index):
        margin = (size[0] - 64) // 2
        return np.pad(
            cache[index][0].astype(np.float32), ((margin, margin), (0, 0), (0, 0)), "edge"
        )

    change, guides = Augmentation(True, True, 0.4, 1.3), Guides(canvas, (*size, 3), size, 1)
    images, masks, *maps = Sampler(cache, crop, 8, change, mosaic=mosaic, guides=guides).batch(3)
    laid = features.resampled(*map(tf.constant, maps)).numpy()
    inner = np.stack([cv2.erode(np.uint8(mask != 255), np.ones((5, 5))) for mask in masks]) > 0
    assert np.abs(laid - (58 * images + 115))[inner].mean() < 1


def test_dinov2_learns_thermal_frames_and_its_cache_changes_no_result(monkeypatch):
    data, weights = write_harbour(Path("data"), thermal=True), write_dinov2("tiny.safetensors")
    run = train_tiny(data, "run", "dinov2", pretrained=weights, epochs=20, head_width=16)
    assert run.metrics["miou"] > 0.75 and run.config.model_settings["depth"] == 2
    frame, whole = open_dataset(data)[0][0][:50], open_run(run)
    expected = whole.predict(frame).probabilities
    monkeypatch.setattr(features, "MAX_CACHE_BYTES", 5000)
    cached = features.reusing_features(whole)
    for _ in range(2):
        assert_close(cached.predict(frame).probabilities, expected)
    assert sum(file_sizes(cache_folder("features")).values()) <= 5000
    # At the working size, since each runtime rounds a resized frame in its own way.
    frame = open_dataset(data)[0][0]
    expected = whole.predict(frame).probabilities
    for name in ("onnx", "litert"):
        exported = marineseg.load(marineseg.export(run, name, name).path)
        assert_close(exported.predict(frame).probabilities, expected, 1e-3)


def test_a_teacher_labels_footage_for_a_student_and_the_run_resumes_between_them(monkeypatch):
    data = write_harbour(Path("data"))
    save(data / "images/train/spare.png", scene(50)[0])
    save(data / "images/test/spare.png", scene(51)[0])
    # Of these, two are held-out frames, and one of those is mirrored.
    footage = [scene(seed)[0] for seed in (0, 101, 103)] + [scene(1)[0][:, ::-1].copy()]
    write_video(Path("footage/trip.mp4"), footage)
    monkeypatch.setattr(teaching, "LEAST_CROPS", 1200)
    options = {"teacher": write_dinov2("tiny.safetensors"), "unlabelled": "footage", "epochs": 6}
    with monkeypatch.context() as broken, pytest.raises(ZeroDivisionError):
        broken.setattr(unlabelled, "label", lambda *_: 1 / 0)
        train_tiny(data, "run", "ca2hrnet-lite", **options)
    fitted = Path("run/teacher/model.keras").stat().st_mtime_ns
    run = marineseg.train(out="run", resume=True)
    assert run.teacher.model_file.stat().st_mtime_ns == fitted
    seeds, used = [0, 1, 50, 51, 101, 103], []
    for file in run.taught_folder.glob("images/*"):
        image = read_image(file).astype(int)
        used.append(min(seeds, key=lambda seed: np.abs(scene(seed)[0] - image).mean()))
        mask = np.asarray(Image.open(run.taught_folder / "masks" / f"{file.stem}.png"))
        assert np.mean(mask == scene(used[-1])[1]) > 0.85
    assert sorted(used) == [50, 101, 103]
    assert run.history[-1]["step"] == 6 * 5, "16 labelled and 3 taught frames, in batches of 4"
    assert run.metrics["teacher"]["miou"] == run.teacher.metrics["miou"]
    assert "teacher: dinov2" in summary(run.metrics)
    assert "student: ca2hrnet-lite" in (run / "report.html").read_text()
    shutil.rmtree("footage")
    assert marineseg.train(out="run", resume=True).metrics == run.metrics


def test_frames_of_a_video_that_lie_nearer_to_a_held_out_one_are_not_used():
    for part, number in (("train", 0), ("train", 100), ("val", 200), ("test", 1000)):
        for folder, pixels in zip(("images", "masks"), scene(number), strict=True):
            save(Path("data", folder, part, f"trip_{number:06d}.png"), pixels)
    held_out, other = HeldOut(split_dataset(open_dataset("data"))), scene(7)[0]
    near = [n for n in (50, 140, 160, 340, 600, 1100) if held_out.is_near(other, f"trip_{n}", True)]
    assert near == [160, 340, 1100] and not held_out.is_near(other, "quay_200", True)


def test_masks_and_held_out_folders_are_not_footage(harbour):
    other = write_harbour(Path("other")).resolve()
    sources = unlabelled.unlabelled_sources([other], open_dataset(harbour))
    assert {Path(one.location) for one in sources} == set(other.glob("images/train/*"))
    with pytest.raises(marineseg.InputError, match="other footage"):
        unlabelled.unlabelled_sources([harbour], open_dataset(harbour))


def test_with_no_network_the_default_route_gives_the_way_on_and_a_named_model_asks_for_none(
    harbour, monkeypatch
):
    def unreachable(*arguments, **options):
        raise ConnectionError

    monkeypatch.setattr("huggingface_hub.hf_hub_download", unreachable)
    with pytest.raises(marineseg.InputError, match="--weights FILE.*--model ca2hrnet-lite"):
        marineseg.train(data=harbour)
    with pytest.raises(marineseg.InputError, match="dinov2-small/resolve/ed25f.*--teacher FILE"):
        marineseg.train("unet", harbour, teacher="dinov2")
    assert not list(Path().iterdir())
    data = shutil.copytree(harbour, "data")
    save(Path(data, "images/train/spare.png"), scene(50)[0])
    assert not plan_new(Request("unet", data, None, None, 0, False, None, {})).unlabelled


def test_with_no_footage_a_dinov2_run_labels_the_training_frames(harbour):
    weights = write_dinov2("tiny.safetensors")
    teacher = train_tiny(harbour, "teacher", "dinov2", pretrained=weights, epochs=1, head_width=16)
    run = train_tiny(harbour, "run", "ca2hrnet-lite", teacher=teacher, epochs=1)
    assert len(list(run.taught_folder.glob("masks/*"))) == len(run.split_names["train"]) == 16


@pytest.mark.parametrize(("side", "is_taught"), [(20, False), (90, True)])
def test_the_default_route_has_large_boxes_outlined_by_a_teacher(side, is_taught, monkeypatch):
    weights = str(write_dinov2("tiny.safetensors"))
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *_, **__: weights)
    for part, seed in (("train", 0), ("val", 1)):
        save(Path("data", part, f"{seed}.png"), scene(seed)[0])
        write_coco(Path("data", part, "boxes.json"), {f"{seed}.png": [{"bbox": [2, 9, side, 20]}]})
    config = plan_new(Request(None, "data", None, None, 0, False, None, {})).config
    assert (config.model, bool(config.teacher_weights)) == ("mobilenet-lite", is_taught)
    assert config.recipe.box_fill == (0.3 if is_taught else 0.6)
