"""An OpenVINO export on the CPU.

Runtimes are slow on maps of few channels at full size: for a lite model, the steps around the
network take several times as long as the network. So `predict` runs only the part between the
nodes `CANVAS_NODE` and `LOGITS_NODE`, and does the rest in OpenCV.
"""

import copy
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import cv2
import numpy as np
import openvino

from data_tools.levels import standardise
from marineseg.engines.engine import Outputs, ResizingEngine
from marineseg.engines.formats import CANVAS_NODE, CARD_KEY, LOGITS_NODE
from marineseg.metrics.enlarged import Enlarged
from marineseg.metrics.logits import Logits
from marineseg.runs.card import Card

# Each holds the maps of one frame in memory.
MOST_STREAMS = 4


class OpenVINOEngine(ResizingEngine):
    def __init__(self, file: Path, precision: str = "f32") -> None:
        self.name = "openvino" if precision == "f32" else f"openvino {precision}"
        self._core = openvino.Core()
        # Windows cannot move or delete a folder while a file in it is mapped.
        self._core.set_property({"ENABLE_MMAP": False})
        self._model = self._core.read_model(file)
        self._hints: dict[str, Any] = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_PRECISION_HINT": precision,
        }
        self.card = Card.parse(self._model.get_rt_info(CARD_KEY).astype(str), file)

    def for_throughput(self) -> Self:
        """Cores that work on different frames never wait for each other."""
        self._streamed.card = self.card
        return self._streamed

    @cached_property
    def _streamed(self) -> Self:
        twin = copy.copy(self)
        for compiled in ("_whole", "_network"):
            vars(twin).pop(compiled, None)
        twin.streams = min(self._core.get_property("CPU", "RANGE_FOR_STREAMS")[1], MOST_STREAMS)
        twin._hints = self._hints | {"NUM_STREAMS": str(twin.streams), "ENABLE_CPU_PINNING": False}
        return twin

    # Compiling is most of a cold start, and a program seldom needs both forms.
    @cached_property
    def _whole(self) -> openvino.CompiledModel:
        return self._core.compile_model(self._model, "CPU", self._hints)

    @cached_property
    def _network(self) -> openvino.CompiledModel:
        nodes = {node.friendly_name: node for node in self._model.clone().get_ops()}
        canvas = openvino.opset13.parameter(nodes[CANVAS_NODE].shape, openvino.Type.f32)
        nodes[CANVAS_NODE].input(0).replace_source_output(canvas.output(0))
        network = openvino.Model([nodes[LOGITS_NODE].output(0)], [canvas])
        return self._core.compile_model(network, "CPU", self._hints)

    def run(self, frames: np.ndarray) -> Outputs:
        outputs = _infer(self._whole, frames)
        return outputs["mask"], outputs["probabilities"]

    def _working_logits(self, frame: np.ndarray) -> Logits:
        if self.card.format_version == 1:
            # Its nodes have no names.
            return super()._working_logits(frame)
        (rows, columns), (height, width) = self.card.size, frame.shape[:2]
        top, left = (rows - height) // 2, (columns - width) // 2
        canvas = standardise(frame.astype(np.float32), self.card.bits)
        if (height, width) != self.card.size:
            margins = top, rows - height - top, left, columns - width - left
            canvas = np.atleast_3d(cv2.copyMakeBorder(canvas, *margins, cv2.BORDER_REPLICATE))
        coarse = _infer(self._network, canvas.ravel())[0][0]
        return Enlarged(coarse, (height, width), self.card.extent(coarse.shape[1:]), (top, left))


def _infer(model: openvino.CompiledModel, given: np.ndarray) -> Any:
    """A new request, so that threads share none and its outputs need no copy."""
    return model.create_infer_request().infer(given, share_inputs=True, share_outputs=True)
