"""The peer's `predict`: its network on OpenVINO in bfloat16, with OpenCV around it.

`python -m benchmarks.peer_predict MODEL SOURCE KIND` runs it from a cold start.
"""

import json
import os
import sys
import tempfile
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from benchmarks.inputs import image_files, input_path


def compiled(model: str, precision: str = "bf16", streams: int = 1) -> Any:
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    hints = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": precision}
    hints |= {"NUM_STREAMS": str(streams), "ENABLE_CPU_PINNING": "NO"} if streams > 1 else {}
    return openvino.compile_model(Path(model) / "model.xml", "CPU", hints)


def segment(network: Any, frame: np.ndarray) -> np.ndarray:
    """The mask is enlarged, and not the logits: coarser than marineseg's, and cheaper."""
    _, channels, height, width = network.input().shape
    if channels == 1:
        frame = cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY)
    blob = cv2.dnn.blobFromImage(frame, 1 / 58, (width, height), (115, 115, 115), swapRB=True)
    logits = network.create_infer_request().infer(blob, share_inputs=True, share_outputs=True)
    mask = logits[0][0].argmax(axis=0).astype(np.uint8)
    return cv2.resize(mask, frame.shape[1::-1], interpolation=cv2.INTER_NEAREST)


def _frames(source: str, kind: str) -> Iterator[Any]:
    path = input_path(source, kind)
    if kind != "video":
        yield from map(cv2.imread, map(str, [path] if kind == "image" else image_files(source)))
        return
    video = cv2.VideoCapture(str(path))
    while (read := video.read())[0]:
        yield read[1]


def predict(model: str, source: str, kind: str, masks: bool = True) -> None:
    """Many frames go to the cores in turn, as marineseg's do."""
    network = compiled(model, streams=1 if kind == "image" else min(os.cpu_count() or 1, 4))
    threads = network.get_property("OPTIMAL_NUMBER_OF_INFER_REQUESTS")
    with tempfile.TemporaryDirectory() as out, ThreadPoolExecutor(threads) as pool:

        def handle(index: int, frame: np.ndarray) -> None:
            mask = segment(network, frame)
            if masks:
                cv2.imwrite(f"{out}/{index}.png", mask)
            found = cv2.hasNonZero(mask)
            boxes = cv2.connectedComponentsWithStats(mask)[2][1:] if found else np.empty(0)
            with Path(out, "objects.jsonl").open("a") as lines:
                print(json.dumps(boxes.tolist()), file=lines)

        started: deque[Future] = deque()
        for index, frame in enumerate(_frames(source, kind)):
            started.append(pool.submit(handle, index, frame))
            if len(started) > 2 * threads:
                started.popleft().result()
        for future in started:
            future.result()


if __name__ == "__main__":
    predict(sys.argv[1], sys.argv[2], sys.argv[3])
