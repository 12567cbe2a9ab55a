"""An OpenVINO export on the CPU.

Runtimes are slow on maps of few channels at full size: for a lite model, the steps around the
network take several times as long as the network. So `predict` runs only the part between the
nodes `CANVAS_NODE` and `LOGITS_NODE`, and does the rest in OpenCV.
"""

from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
import openvino

from data_tools.images import resize
from data_tools.levels import standardise
from marineseg.engines.engine import Outputs, ResizingEngine
from marineseg.engines.formats import CANVAS_NODE, CARD_KEY, LOGITS_NODE
from marineseg.metrics.logits import Logits
from marineseg.runs.card import Card


class OpenVINOEngine(ResizingEngine):
    def __init__(self, file: Path, precision: str = "f32") -> None:
        self.name = "openvino" if precision == "f32" else f"openvino {precision}"
        self._core = openvino.Core()
        self._model = self._core.read_model(file)
        self._hints = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": precision}
        self.card = Card.parse(self._model.get_rt_info(CARD_KEY).astype(str), file)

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
        outputs = self._whole(frames)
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
        coarse = self._network(canvas.ravel(), share_inputs=True, share_outputs=True)[0][0]
        extent = self.card.extent(coarse.shape[1:])
        # The runtime's buffer is used again for the next frame.
        enlarged = (
            coarse.copy() if extent == coarse.shape[1:] else [resize(x, extent) for x in coarse]
        )
        return [of_class[top : top + height, left : left + width] for of_class in enlarged]
