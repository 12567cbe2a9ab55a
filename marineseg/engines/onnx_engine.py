"""An ONNX export on ONNX Runtime."""

from pathlib import Path

import numpy as np
import onnxruntime

from marineseg.engines.engine import Outputs, ResizingEngine
from marineseg.engines.formats import CARD_KEY, OUTPUTS
from marineseg.runs.card import Card
from marineseg.runtime.startup import muted

LOCAL_PROVIDERS = ("CUDAExecutionProvider", "CPUExecutionProvider")


class OnnxEngine(ResizingEngine):
    name = "onnx"

    def __init__(self, file: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3
        # Spinning threads would starve the stages that decode and write.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        available = onnxruntime.get_available_providers()
        with muted():
            providers = [name for name in LOCAL_PROVIDERS if name in available]
            self._session = onnxruntime.InferenceSession(file, options, providers)
        self.card = Card.parse(self._session.get_modelmeta().custom_metadata_map[CARD_KEY], file)

    def run(self, frames: np.ndarray) -> Outputs:
        return tuple(self._session.run(OUTPUTS, {"image": frames}))
