"""Opens each format in its own runtime, behind one call. Only two of them load TensorFlow."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from data_tools import InputError
from data_tools.images import conform
from marineseg.card import Card
from marineseg.inference.formats import CARD_KEY, OUTPUTS, SAVED_MODEL_CARD, recognise
from marineseg.run_folder import Run, load_network
from marineseg.runtime import forbid_telemetry, muted, start_tensorflow

if TYPE_CHECKING:
    from marineseg.inference.serving import Serving

Outputs = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Engine:
    """`run` maps a batch of one raw frame to its mask and probabilities."""

    name: str
    card: Card
    run: Callable[[np.ndarray], Outputs]

    def __call__(self, frame: np.ndarray) -> Outputs:
        mask, probabilities = self.run(conform(frame, self.card.channels, self.card.bits)[None])
        return mask[0], probabilities[0]


def open_engine(path: Path) -> Engine:
    """The engine of the format at `path`. A run folder gives its Keras model in float32."""
    kind, file = recognise(path)
    if kind == "run":
        serving = open_serving(Run(file))
        return Engine("keras", serving.card, serving.run)
    try:
        return OPENERS[kind](file)
    except InputError:
        raise
    # Each runtime has error types of its own, with no common base.
    except Exception as error:
        raise InputError(
            f"{file} is damaged, or `marineseg export` did not write it: {error}"
        ) from error


def open_serving(run: Run, batch: int | None = None) -> "Serving":
    card = run.config.card
    network = load_network(run.model_file)
    from marineseg.inference.serving import Serving
    from marineseg.inference.simplify import fold_norms

    return Serving(fold_norms(network), card, batch)


def _open_saved_model(folder: Path) -> Engine:
    card = Card.parse((folder / SAVED_MODEL_CARD).read_bytes(), folder)
    start_tensorflow()
    import tensorflow as tf

    loaded = tf.saved_model.load(str(folder))

    def run(frames: np.ndarray) -> Outputs:
        outputs = loaded.signatures["serving_default"](image=frames)
        return np.asarray(outputs["mask"]), np.asarray(outputs["probabilities"])

    return Engine("savedmodel", card, run)


def _open_onnx(file: Path) -> Engine:
    forbid_telemetry()
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    # Spinning threads would starve the stages that decode and write.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    available = onnxruntime.get_available_providers()
    local = [
        name for name in ("CUDAExecutionProvider", "CPUExecutionProvider") if name in available
    ]
    session = onnxruntime.InferenceSession(file, options, local)
    card = Card.parse(session.get_modelmeta().custom_metadata_map[CARD_KEY], file)
    return Engine("onnx", card, lambda frames: tuple(session.run(OUTPUTS, {"image": frames})))


def open_openvino(file: Path, precision: str = "f32") -> Engine:
    forbid_telemetry()
    import openvino

    core = openvino.Core()
    model = core.read_model(file)
    card = Card.parse(model.get_rt_info(CARD_KEY).astype(str), file)
    hints = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": precision}
    compiled = core.compile_model(model, "CPU", hints)

    def run(frames: np.ndarray) -> Outputs:
        outputs = compiled(frames)
        return outputs["mask"], outputs["probabilities"]

    return Engine("openvino" if precision == "f32" else f"openvino {precision}", card, run)


def _open_litert(file: Path) -> Engine:
    from ai_edge_litert import schema_py_generated as schema
    from ai_edge_litert.interpreter import Interpreter

    content = file.read_bytes()
    model = schema.Model.GetRootAs(content)
    entries = (model.Metadata(index) for index in range(model.MetadataLength()))
    buffers = {entry.Name().decode(): entry.Buffer() for entry in entries}
    card = Card.parse(model.Buffers(buffers[CARD_KEY]).DataAsNumpy().tobytes(), file)
    with muted():
        interpreter = Interpreter(model_content=content, num_threads=os.cpu_count())
        signature = interpreter.get_signature_runner()
        # Its delegate announces itself on the first frame.
        signature(image=np.zeros((1, *card.size, card.channels), f"uint{card.bits}"))

    def run(frames: np.ndarray) -> Outputs:
        outputs = signature(image=frames)
        return outputs["mask"], outputs["probabilities"]

    return Engine("litert", card, run)


OPENERS: dict[str, Callable[[Path], Engine]] = {
    "savedmodel": _open_saved_model,
    "onnx": _open_onnx,
    "openvino": open_openvino,
    "litert": _open_litert,
}
