import keras
import numpy as np
import pytest

import marineseg
from data_tools.images import fit_within, resize
from data_tools.levels import to_levels
from marineseg.evaluation.pixels import pixel_scores
from marineseg.inference import exporting
from marineseg.inference.agreement import Agreement
from marineseg.inference.formats import SUFFIXES
from marineseg.inference.serving import Serving
from tests.equations import assert_close, softmax
from tests.support import python, scene, train_tiny

CONVERTED = ("onnx", "openvino", "litert")


@pytest.mark.parametrize("name", ["savedmodel", *CONVERTED])
def test_each_format_keeps_the_result_at_any_size(name, exports, run, harbour):
    assert exports[name].agreement.pixels >= 0.999
    predictor, reference = marineseg.load(exports[name].path), marineseg.load(run / "saved_model")
    assert (
        predictor.classes == ("obstacle", "water", "sky")
        and predictor.colours == run.config.colours
    )
    for size in ((75, 201), (130, 50), (64, 96)):
        frame = scene(50, size)[0]
        assert_close(
            predictor.predict(frame).probabilities, reference.predict(frame).probabilities, 0.02
        )
    scores = marineseg.evaluate(exports[name].path, harbour)
    assert scores["split"] == "test" and scores["miou"] == pytest.approx(
        run.metrics["miou"], abs=1e-3
    )


def test_converted_models_load_neither_tensorflow_nor_telemetry(exports, harbour):
    script = f"""
import os, sys, marineseg
for path in {[str(exports[name].path) for name in CONVERTED]}:
    assert marineseg.predict(path, "{harbour}/images/val", "out").frames == 4
assert "tensorflow" not in sys.modules and not sys.modules["openvino_telemetry"]
assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
"""
    result = python("-c", script, ORT_DISABLE_TELEMETRY="0")
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("name", CONVERTED)
def test_int8_is_calibrated_and_close(name, run, exports, monkeypatch):
    # Four tiny validation frames are too noisy for the real limit.
    monkeypatch.setattr(exporting, "MAX_INT8_LOSS", 0.03)
    quantised = marineseg.export(run, name, f"model{SUFFIXES[name]}", int8=True)
    assert quantised.agreement.pixels > 0.97
    ours, plain = (
        marineseg.load(one.path).predict(scene(50)[0]) for one in (quantised, exports[name])
    )
    assert np.abs(ours.probabilities - plain.probabilities).max() > 1e-3


@pytest.mark.parametrize(("model", "tile"), [("cgsegnet", 64), ("cgsegnet-lite", 4096)])
def test_cgsegnet_exports_in_every_format_tiled_or_whole(model, tile, harbour):
    run = train_tiny(harbour, "run", model, epochs=10, tile=tile)
    for name in CONVERTED:
        assert marineseg.export(run, name, name).agreement.pixels >= 0.999


@pytest.mark.parametrize(
    ("after", "fault"),
    [
        ([[1000, 0], [0, 1000]], None),
        ([[980, 20], [0, 1000]], "mean IoU"),
        ([[1000, 0], [900, 100]], "loses the class 'b'"),
    ],
)
def test_the_int8_limits(after, fault):
    before, after = (
        pixel_scores(np.array(matrix), "ab") for matrix in ([[1000, 0], [0, 1000]], after)
    )
    verdict = exporting.int8_fault(Agreement(1, 1, {}, after, before))
    assert verdict is None if fault is None else fault in verdict


def test_a_transformer_baseline_exports_to_onnx(harbour):
    run = train_tiny(harbour, "run", "swin-unet", epochs=1)
    assert marineseg.export(run, "onnx", "model").agreement.pixels > 0.999


def test_a_failed_export_leaves_nothing_and_an_old_one_stays(run, exports, tmp_path, monkeypatch):
    with pytest.raises(marineseg.InputError, match="already exists"):
        marineseg.export(run, "onnx", exports["onnx"].path)
    monkeypatch.setattr(exporting, "MIN_PIXEL_AGREEMENT", 1.1)
    with pytest.raises(marineseg.ExportFailed):
        marineseg.export(run, "openvino", "model")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("suffix", ["onnx", "xml", "tflite"])
def test_a_damaged_model_is_named(suffix, tmp_path):
    (tmp_path / f"model.{suffix}").write_text("not a model")
    with pytest.raises(marineseg.InputError, match="damaged"):
        marineseg.load(f"model.{suffix}")


@pytest.mark.parametrize("tile", [1280, 40])
@pytest.mark.parametrize("bits", [8, 16])
def test_serving_prepares_frames_as_training_does_whole_or_tiled(run, bits, tile):
    card = run.config.card.model_copy(
        update={"channels": 1, "bits": bits, "tile": tile, "size": (70, 100)}
    )
    image = keras.Input((None, None, 1))
    pointwise = keras.Model(image, keras.ops.concatenate([image, 0 * image], -1))
    frame = (scene(0, (120, 200))[0][..., :1].astype(int) * (bits - 7) ** 2).astype(f"uint{bits}")
    levels = to_levels(resize(frame, fit_within((120, 200), card.size)))
    logits = resize((levels.astype(np.float32) - 115) / 58, (120, 200))
    expected = softmax(np.concatenate([logits, 0 * logits], -1))
    assert_close(Serving(pointwise, card).run(frame[None])[1][0], expected, 0.005)


def test_a_run_folder_gets_a_faster_engine_that_is_remembered(run):
    predictor, reference = marineseg.load(run), marineseg.load(run / "saved_model")
    frame = scene(50)[0]
    assert predictor.engine.name.startswith("openvino")
    assert np.mean(predictor.predict(frame).mask == reference.predict(frame).mask) > 0.995
    script = "import sys, marineseg as m; m.load(sys.argv[1]); exit('tensorflow' in sys.modules)"
    assert python("-c", script, run.path).returncode == 0


def test_confirmation_drops_only_objects_with_no_sure_pixel(run):
    changes = {"classes": ("background", "ship"), "channels": 1, "size": (64, 128)}
    image = keras.Input((None, None, 1))
    brightness = keras.Model(image, keras.ops.concatenate([0 * image, 3 * image], -1))
    frame = np.zeros((1, 64, 128, 1), np.uint8)
    frame[0, 20:30, 10:20] = frame[0, 20:30, 100:110] = 130
    frame[0, 25, 15] = 255

    def ship_pixels(level):
        card = run.config.card.model_copy(update={**changes, "confirmation": level})
        mask = Serving(brightness, card).run(frame)[0][0]
        return mask[:, :64].sum(), mask[:, 64:].sum()

    assert ship_pixels(0) == (100, 100) and ship_pixels(0.99) == (100, 0)
