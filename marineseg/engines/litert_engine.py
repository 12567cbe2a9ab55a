"""A LiteRT export on its interpreter."""

import os
from pathlib import Path

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

from marineseg.engines.engine import Outputs, ResizingEngine
from marineseg.engines.formats import CARD_KEY
from marineseg.runs.card import Card
from marineseg.runtime.startup import muted


class LiteRTEngine(ResizingEngine):
    name = "litert"

    def __init__(self, file: Path) -> None:
        content = file.read_bytes()
        model = schema.Model.GetRootAs(content)
        entries = (model.Metadata(index) for index in range(model.MetadataLength()))
        buffers = {entry.Name().decode(): entry.Buffer() for entry in entries}
        self.card = card = Card.parse(
            model.Buffers(buffers[CARD_KEY]).DataAsNumpy().tobytes(), file
        )
        with muted():
            interpreter = Interpreter(model_content=content, num_threads=os.cpu_count())
            self._signature = interpreter.get_signature_runner()
            # Its delegate announces itself on the first frame.
            size = card.frame_size or card.size
            self.run(np.zeros((1, *size, card.channels), f"uint{card.bits}"))

    def run(self, frames: np.ndarray) -> Outputs:
        outputs = self._signature(image=frames)
        return outputs["mask"], outputs["probabilities"]
