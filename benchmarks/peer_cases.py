"""The peers' side of each comparison, tuned: channels last, bfloat16, a fused optimizer."""

import os
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.inputs import image_files, mask_file, random_batch

# PyTorch is imported only by the cases that need it, so that it swells no other's memory.
Work = Callable[[], object]


def frame(name: str, size: list[int], channels: int, classes: int) -> Work:
    """On a GPU if there is one."""
    import torch

    from benchmarks.peer_networks import build

    device = _device()
    network, image = (
        one.to(device, torch.bfloat16) for one in build(name, size, channels, classes)
    )
    network.eval()
    # Reading one value waits for a GPU to finish.
    return torch.inference_mode()(lambda: network(image)[0, 0, 0, 0].item())


def converted_frame(model: str, precision: str) -> Work:
    from benchmarks.peer_predict import compiled

    network = compiled(model, precision)
    image = np.random.default_rng(0).standard_normal(network.input().shape, np.float32)
    return lambda: network(image, share_outputs=True)


def training_step(name: str, batch: int, side: int) -> Work:
    """On a GPU if there is one."""
    import torch

    step = _learner(name, side)
    arrays = [torch.as_tensor(one, device=_device()) for one in random_batch(batch, side)]
    return lambda: step(*arrays).item()


def fit(name: str, batch: int, side: int, steps: int) -> Work:
    """Each batch comes from the host's memory."""
    import torch

    step, device = _learner(name, side), _device()
    arrays = list(map(torch.as_tensor, random_batch(batch, side)))
    arrays = [one.pin_memory() if device == "cuda" else one for one in arrays]

    def work() -> float:
        for _ in range(steps):
            loss = step(*(one.to(device, non_blocking=True) for one in arrays))
        return loss.item()

    return work


def _device() -> str:
    import torch

    torch.backends.cudnn.benchmark = True
    return "cuda" if torch.cuda.is_available() else "cpu"


def _learner(name: str, side: int) -> Callable[[Any, Any], Any]:
    import torch

    from benchmarks.peer_networks import build

    device = _device()
    network = build(name, [side, side], 3, 3)[0].to(device)
    optimizer = torch.optim.AdamW(network.parameters(), fused=True)

    def step(images: torch.Tensor, masks: torch.Tensor) -> torch.Tensor:
        with torch.autocast(device, torch.bfloat16):
            logits = network(images.permute(0, 3, 1, 2))
        optimizer.zero_grad()
        (loss := torch.nn.functional.cross_entropy(logits.float(), masks.long())).backward()
        optimizer.step()
        return loss.detach()

    return step


def batches(labelled: str, batch: int, count: int, side: int = 0) -> Work:
    """Frames held in memory, then turned, zoomed, mirrored and recoloured by OpenCV.

    With `side`, it takes crops at random, and aims none.
    """
    import cv2

    def read(file: Path) -> Any:
        return cv2.imread(str(file), cv2.IMREAD_UNCHANGED)

    pairs = [(read(file), read(mask_file(file))) for file in image_files(labelled)]
    random = np.random.default_rng(0)

    def view(index: int) -> tuple[np.ndarray, np.ndarray]:
        image, mask = pairs[index]
        size = mask.shape[::-1]
        centre = size[0] / 2, size[1] / 2
        move = cv2.getRotationMatrix2D(centre, random.uniform(-3, 3), random.uniform(0.8, 1.25))
        if random.integers(2):
            move[0] = [0, 0, size[0]] - move[0]
        if side:
            move[:, 2] -= random.random(2) * np.subtract(size, side)
            size = side, side
        levels = cv2.warpAffine(image, move, size).astype(np.float32)
        levels *= random.uniform(0.8, 1.2) / 58
        levels -= random.uniform(1.8, 2.2)
        return levels, cv2.warpAffine(mask, move, size, flags=cv2.INTER_NEAREST)

    def stacked(indices: np.ndarray) -> int:
        return len([np.stack(part) for part in zip(*map(view, indices), strict=True)])

    pool = ThreadPoolExecutor(os.cpu_count())
    return lambda: sum(pool.map(stacked, random.integers(len(pairs), size=(count, batch))))


def evaluate(model: str, labelled: str) -> Work:
    """The confusion matrix alone."""
    import cv2

    from benchmarks.peer_predict import compiled, segment

    def work() -> object:
        network, counts = compiled(model), np.zeros(256**2, np.int64)
        for file in image_files(labelled):
            image: Any = cv2.imread(str(file))
            truth: Any = cv2.imread(str(mask_file(file)), cv2.IMREAD_UNCHANGED)
            cells = truth.astype(np.uint16) * 256 + segment(network, image)
            counts += np.bincount(cells.ravel(), minlength=counts.size)
        return counts

    return work


def predict(model: str, source: str, kind: str, written: str) -> Work:
    from benchmarks import peer_predict

    return lambda: peer_predict.predict(model, source, kind, "masks" in written)


def command(model: str, source: str, kind: str) -> Work:
    words = [sys.executable, "-m", "benchmarks.peer_predict", model, source, kind]
    return lambda: subprocess.run(words, check=True)
