import shutil
from pathlib import Path

import keras
import numpy as np
import onnx
import pytest

import marineseg
from data_tools.images import fit_within, resize
from data_tools.levels import to_levels
from marineseg.engines.formats import SUFFIXES
from marineseg.engines.serving import Serving
from marineseg.engines.tensorflow_engines import KerasEngine
from marineseg.exporting import parity
from marineseg.exporting.converters import WRITERS
from marineseg.exporting.parity import Agreement
from marineseg.metrics.pixels import pixel_scores
from tests.equations import assert_close, softmax
from tests.support import ROOT, card, python, scene, train_command, train_tiny, write_video

CONVERTED = ("onnx", "openvino", "litert")
# Those that our graphs need, of the supported ones in onnx-tensorrt's docs/operators.md.
TENSORRT_OPERATORS = {
    *(
        "Abs",
        "Add",
        "And",
        "ArgMax",
        "Atan",
        "AveragePool",
        "Cast",
        "Clip",
        "Concat",
        "Conv",
        "Div",
    ),
    *("Equal", "Erf", "Exp", "Expand", "Floor", "Gather", "Gemm", "GlobalAveragePool", "Greater"),
    *("GlobalMaxPool", "Less", "MatMul", "Max", "MaxPool", "Min", "Mul", "Neg", "Not", "Pad"),
    *("ReduceMax", "ReduceMean", "ReduceSum", "Relu", "Reshape", "Resize", "Sigmoid", "Slice"),
    *("Softmax", "Split", "Sqrt", "Squeeze", "Sub", "Transpose", "Unsqueeze", "Where"),
}


def assert_same_probabilities(export, run):
    """On a frame that `export` did not check, against the bare Keras network."""
    frame = scene(50)[0]
    logits = marineseg.load_network(run.model_file)((frame[None].astype("f4") - 115) / 58)
    assert_close(
        marineseg.load(export).predict(frame).probabilities, softmax(logits[0].numpy()), 2e-3
    )


@pytest.mark.parametrize("name", ["savedmodel", *CONVERTED])
def test_each_format_keeps_the_result_at_any_size(name, exports, run, harbour):
    assert_same_probabilities(exports[name].path, run)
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
assert not any(name.startswith(("tensorflow", "openvino_telemetry")) for name in sys.modules)
assert os.environ["ORT_DISABLE_TELEMETRY"] == "0"
"""
    result = python("-c", script, ORT_DISABLE_TELEMETRY="0")
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("name", CONVERTED)
def test_int8_is_calibrated_and_close(name, run, exports, monkeypatch):
    # Four tiny validation frames are too noisy for the real limit.
    monkeypatch.setattr(parity, "MAX_INT8_LOSS", 0.03)
    quantised = marineseg.export(run, name, f"model{SUFFIXES[name]}", int8=True)
    assert quantised.agreement.pixels > 0.97
    ours, plain = (
        marineseg.load(one.path).predict(scene(50)[0]) for one in (quantised, exports[name])
    )
    assert np.abs(ours.probabilities - plain.probabilities).max() > 1e-3


@pytest.mark.parametrize(("model", "tile"), [("cgsegnet", 64), ("cgsegnet-lite", 4096)])
def test_cgsegnet_exports_in_every_format_tiled_or_whole(model, tile, harbour):
    run = train_tiny(harbour, "run", model, epochs=4, tile=tile)
    frame = scene(50)[0]
    expected = marineseg.load(run / "saved_model").predict(frame).probabilities
    for name in CONVERTED:
        exported = marineseg.load(marineseg.export(run, name, name).path)
        assert_close(exported.predict(frame).probabilities, expected, 0.02)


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
    verdict = parity.int8_fault(Agreement(1, 1, {}, after, before))
    assert verdict is None if fault is None else fault in verdict


@pytest.mark.slow
def test_a_transformer_baseline_exports_to_onnx(harbour):
    run = train_tiny(harbour, "run", "swin-unet", epochs=1)
    assert_same_probabilities(marineseg.export(run, "onnx", "model").path, run)


def test_a_failed_export_leaves_nothing_and_an_old_one_stays(run, exports, tmp_path, monkeypatch):
    with pytest.raises(marineseg.InputError, match="already exists"):
        marineseg.export(run, "onnx", exports["onnx"].path)
    monkeypatch.setattr(parity, "MIN_PIXEL_AGREEMENT", 1.1)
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
    assert_close(KerasEngine(Serving(pointwise, card)).run(frame[None])[1][0], expected, 0.005)


def test_a_run_folder_gets_a_faster_engine_that_is_remembered(run):
    predictor, reference = marineseg.load(run), marineseg.load(run / "saved_model")
    frame = scene(50)[0]
    assert predictor.engine.name.startswith("openvino")
    assert np.mean(predictor.predict(frame).mask == reference.predict(frame).mask) > 0.995
    script = "import sys, marineseg as m; m.load(sys.argv[1]); exit('tensorflow' in sys.modules)"
    assert python("-c", script, run.path).returncode == 0


def test_wide_and_tall_frames_are_centred_with_their_edges_drawn_out():
    image = keras.Input((None, None, 1))
    frame_mean = keras.ops.mean(image, (1, 2), keepdims=True) + 0 * image
    # Each pixel's logit is the whole canvas's mean, which shows what the padding holds.
    network = keras.Model(image, keras.ops.concatenate([frame_mean, 0 * image], -1))
    serving = Serving(network, card(("a", "b"), (64, 64), channels=1))
    for size, margins in (((37, 64), ((13, 14), (0, 0))), ((64, 20), ((0, 0), (22, 22)))):
        frame = scene(0, size)[0][..., 0]
        expected = (np.pad(frame, margins, "edge").mean() - 115) / 58
        first, second = KerasEngine(serving).run(frame[None, ..., None])[1][0, 0, 0]
        assert np.log(first / second) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("name", CONVERTED)
def test_thermal_scaling_in_each_format_passes_over_hot_spots(name, tmp_path):
    image = keras.Input((None, None, 1))
    pointwise = keras.Model(image, keras.ops.concatenate([image, 0 * image], -1))
    serving = Serving(pointwise, card(("a", "b"), (64, 96), channels=1, bits=16), batch=1)
    WRITERS[name](serving, path := tmp_path / f"model{SUFFIXES[name]}", ())
    clean = 7000 + scene(0)[0][..., 0].astype(np.uint16)
    hot, expected = clean.copy(), 1 / (1 + np.exp((clean.mean() - clean) / clean.std()))
    hot[:3, :3], hot[1, 7] = 65535, 0
    for frame in (clean, hot):
        found = marineseg.load(path).predict(frame).probabilities[..., 0]
        assert_close(found[3:], expected[3:], 0.003)


def test_a_warm_cache_needs_no_lock_and_outlasts_a_copy_of_the_run(run, monkeypatch):
    marineseg.load(run)
    monkeypatch.setattr("data_tools.storage.FileLock", None)
    assert marineseg.load(shutil.copytree(run, "copy")).engine.name.startswith("openvino")


def test_accented_classes_in_an_ascii_locale(harbour):
    data = shutil.copytree(harbour, Path("data"))
    (data / "classes.txt").write_text("bouée\n水\nsky\n", "utf-8")
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    for words in (
        train_command(data, "run", epochs=1),
        ["-m", "marineseg", "predict", "run", data / "images/val", "--out", "out"],
    ):
        result = python(*words, **ascii_only)
        assert result.returncode == 0 and "Traceback" not in result.stderr, result.stderr
    assert marineseg.load("run").classes == ("bouée", "水", "sky")


@pytest.mark.parametrize("name", ["savedmodel", *CONVERTED])
def test_a_fixed_shape_export_keeps_the_result_and_refuses_another_size(name, run, exports):
    fixed = marineseg.load(marineseg.export(run, name, "model", size="80x200").path)
    frame = scene(50, (80, 200))[0]
    expected = marineseg.load(exports["savedmodel"].path).predict(frame).probabilities
    assert_close(fixed.predict(frame).probabilities, expected, 0.02)
    with pytest.raises(marineseg.InputError, match="only 80×200"):
        fixed.predict(frame[1:])
    if name == "onnx":
        assert_suits_tensorrt("model.onnx")


def assert_suits_tensorrt(file):
    """On paper: fixed shapes, its documented operators, and uint8 only to and from a float."""
    graph = onnx.shape_inference.infer_shapes(onnx.load(file), data_prop=True).graph
    kinds = {x.name: x.type.tensor_type for x in (*graph.input, *graph.value_info, *graph.output)}
    assert all(side.dim_value for kind in kinds.values() for side in kind.shape.dim)
    assert {node.op_type for node in graph.node} - TENSORRT_OPERATORS == set()
    for node in graph.node:
        types = {kinds[name].elem_type for name in (*node.input, *node.output) if name in kinds}
        if onnx.TensorProto.UINT8 in types:
            assert (node.op_type, types - {onnx.TensorProto.UINT8}) == ("Cast", {1})


def test_the_small_install_predicts_a_video_and_says_what_else_it_lacks(exports, run):
    def names(text):
        return {line.split(">=")[0].strip() for line in text.splitlines() if ">=" in line}

    small, full = ((ROOT / name).read_text() for name in ("requirements-predict.txt", "setup.cfg"))
    assert all(line in full for line in small.splitlines()[1:])
    absent = [name.replace("-", "_") for name in names(full) - names(small)]
    script = f"import sys; sys.modules.update(dict.fromkeys({absent})); import marineseg.__main__"
    write_video(Path("a.mp4"), [scene(seed)[0] for seed in range(3)])
    done = python("-c", script, "predict", exports["onnx"].path, "a.mp4", "--out=out")
    assert done.returncode == 0 and "3 frames" in done.stdout, done.stderr
    refused = python("-c", script, "predict", run.path, "a.mp4", "--out=out")
    assert refused.returncode == 2 and "small install" in refused.stderr
