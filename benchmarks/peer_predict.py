"""The peer's `predict`: its U-Net on OpenVINO in bfloat16, with OpenCV around it.

`python -m benchmarks.peer_predict MODEL SOURCE KIND` runs it from a cold start.
"""

import json
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from benchmarks.inputs import image_files, input_path


def compiled(model: str, precision: str = "bf16") -> Any:
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    hints = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": precision}
    return openvino.compile_model(Path(model) / "model.xml", "CPU", hints)


def segment(network: Any, frame: np.ndarray) -> np.ndarray:
    """The mask is enlarged, and not the logits: coarser than marineseg's, and cheaper."""
    _, channels, height, width = network.input().shape
    if channels == 1:
        frame = cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY)
    blob = cv2.dnn.blobFromImage(frame, 1 / 58, (width, height), (115, 115, 115), swapRB=True)
    mask = network(blob)[0][0].argmax(axis=0).astype(np.uint8)
    return cv2.resize(mask, frame.shape[1::-1], interpolation=cv2.INTER_NEAREST)


def _frames(source: str, kind: str) -> Iterator[Any]:
    path = input_path(source, kind)
    if kind != "video":
        yield from map(cv2.imread, map(str, [path] if kind == "image" else image_files(source)))
        return
    video = cv2.VideoCapture(str(path))
    while (read := video.read())[0]:
        yield read[1]


def predict(model: str, source: str, kind: str) -> None:
    network = compiled(model)
    with tempfile.TemporaryDirectory() as out, ThreadPoolExecutor(1) as writer:

        def write(index: int, mask: np.ndarray) -> None:
            cv2.imwrite(f"{out}/{index}.png", mask)
            boxes = cv2.connectedComponentsWithStats(mask)[2][1:] if mask.any() else np.empty(0)
            with Path(out, "objects.jsonl").open("a") as lines:
                print(json.dumps(boxes.tolist()), file=lines)

        for index, frame in enumerate(_frames(source, kind)):
            writer.submit(write, index, segment(network, frame))


if __name__ == "__main__":
    predict(*sys.argv[1:])
