"""Opens each format in its own runtime, behind one call. Only two of them load TensorFlow."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from data_tools import InputError
from data_tools.images import fit_within, resize
from data_tools.levels import conform
from marineseg.card import Card
from marineseg.inference.formats import CARD_KEY, OUTPUTS, SAVED_MODEL_CARD, recognise
from marineseg.inference.planes import Planes, argmax, to_logits
from marineseg.inference.shortcut import working_logits
from marineseg.keras_file import load_network
from marineseg.run_folder import Run
from marineseg.runtime import forbid_telemetry, log, muted, start_tensorflow

if TYPE_CHECKING:
    from marineseg.inference.serving import Serving

Outputs = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Engine:
    """`run` maps a batch of one raw frame to its mask and probabilities.

    `logits`, where there is one, is a quicker way for a frame that fits the working size.
    """

    name: str
    card: Card
    run: Callable[[np.ndarray], Outputs]
    logits: Callable[[np.ndarray], Planes] | None = None

    def __call__(self, frame: np.ndarray) -> Outputs:
        mask, probabilities = self.run(conform(frame, self.card.channels, self.card.bits)[None])
        return mask[0], probabilities[0]

    def mask(self, frame: np.ndarray) -> np.ndarray:
        return (self.segment if self.logits else self)(frame)[0]

    def segment(self, frame: np.ndarray) -> tuple[np.ndarray, Planes]:
        """The frame's mask and logits. OpenCV resizes both ways, far faster than the runtimes."""
        if not self.logits:
            mask, probabilities = self(frame)
            return mask, to_logits(probabilities)
        frame, size = conform(frame, self.card.channels, self.card.bits), frame.shape[:2]
        working = self.logits(resize(frame, fit_within(size, self.card.size)))
        planes = [resize(plane, size) for plane in working]
        return argmax(planes), planes


def open_engine(path: Path) -> Engine:
    """The engine of the format at `path`. A run folder gives its Keras model in float32."""
    kind, file = recognise(path)
    if kind == "run":
        serving = open_serving(Run(file))
        return Engine("keras", serving.card, serving.run)
    try:
        engine = OPENERS[kind](file)
    except InputError:
        raise
    # Each runtime has error types of its own, with no common base.
    except Exception as error:
        raise InputError(
            f"{file} is damaged, or `marineseg export` did not write it: {error}"
        ) from error
    if engine.card.format_version == 1:
        log.warning(
            "%s was exported by marineseg 0.3 or earlier, and may turn obstacles that it is "
            "unsure of into water. Export it again from its run with `marineseg export`.",
            file,
        )
    return engine


def open_serving(run: Run, batch: int | None = None) -> "Serving":
    card = run.card
    network = load_network(run.model_file)
    from marineseg.inference.serving import for_inference

    return for_inference(network, card, batch)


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
    return _with_logits("onnx", card, lambda frames: tuple(session.run(OUTPUTS, {"image": frames})))


def open_openvino(file: Path, precision: str = "f32") -> Engine:
    forbid_telemetry()
    import openvino

    from marineseg.inference.openvino_network import bare_network

    core = openvino.Core()
    model = core.read_model(file)
    card = Card.parse(model.get_rt_info(CARD_KEY).astype(str), file)
    hints = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": precision}
    # Compiling is most of a cold start, and a program seldom needs both forms.
    compiled = cache(lambda form: core.compile_model(form, "CPU", hints))

    def run(frames: np.ndarray) -> Outputs:
        outputs = compiled(model)(frames)
        return outputs["mask"], outputs["probabilities"]

    name = "openvino" if precision == "f32" else f"openvino {precision}"
    if (bare := bare_network(model, card)) is None:
        return _with_logits(name, card, run)

    def network(canvas: np.ndarray) -> np.ndarray:
        return compiled(bare)(canvas, share_outputs=True)[0]

    return Engine(name, card, run, partial(working_logits, network, card))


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

    return _with_logits("litert", card, run)


def _with_logits(name: str, card: Card, run: Callable[[np.ndarray], Outputs]) -> Engine:
    return Engine(name, card, run, lambda frame: to_logits(run(frame[None])[1][0]))


OPENERS: dict[str, Callable[[Path], Engine]] = {
    "savedmodel": _open_saved_model,
    "onnx": _open_onnx,
    "openvino": open_openvino,
    "litert": _open_litert,
}
