"""Trains the peer, a U-Net on an ImageNet ResNet-18, for a fixed time.

The frames are held in memory, and the network runs channels last, in bfloat16.
"""

import json
import math
import time
from pathlib import Path

import cv2
import numpy as np
import segmentation_models_pytorch as smp
import torch
from PIL import Image
from torch.nn import functional

from benchmarks.inputs import DIM

BATCH = 8
PEAK_RATE = 2e-3
WARMUP = 0.05
WATER, IGNORE = 1, 255


def read_split(data: Path, split: str, side: int) -> tuple[torch.Tensor, torch.Tensor]:
    """The labelled images, squeezed to a square of `side`, and their masks as they are."""
    files = sorted((data / "masks" / split).iterdir())
    images = (Image.open(data / "images" / split / f"{file.stem}.jpg") for file in files)
    colours = (np.asarray(image.convert("RGB")) for image in images)
    fitted = [cv2.resize(one, (side, side), interpolation=cv2.INTER_AREA) for one in colours]
    masks = [np.asarray(Image.open(file)) for file in files]
    return torch.tensor(np.stack(fitted)).permute(0, 3, 1, 2), torch.tensor(np.stack(masks))


def standardised(levels: torch.Tensor) -> torch.Tensor:
    return ((levels - 115.0) / 58).contiguous(memory_format=torch.channels_last)


def train(
    images: torch.Tensor, masks: torch.Tensor, classes: int, seconds: float
) -> torch.nn.Module:
    network = smp.Unet("tu-resnet18", encoder_weights=True, classes=classes)
    network.to(memory_format=torch.channels_last)
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.01, fused=True)
    started = time.monotonic()
    while (done := (time.monotonic() - started) / seconds) < 1:
        share = min(done / WARMUP, math.cos(done * math.pi / 2) ** 2)
        optimizer.param_groups[0]["lr"] = PEAK_RATE * share
        chosen = torch.randint(len(images), (BATCH,))
        contrast = torch.empty(BATCH, 1, 1, 1).uniform_(0.75, 1.25)
        levels, truth = images[chosen] * contrast + 15 * torch.randn_like(contrast), masks[chosen]
        if torch.randint(2, ()):
            levels, truth = levels.flip(-1), truth.flip(-1)
        with torch.autocast("cpu"):
            logits = network(standardised(levels))
        optimizer.zero_grad()
        functional.cross_entropy(logits.float(), truth, ignore_index=IGNORE).backward()
        optimizer.step()
    return network.eval()


@torch.inference_mode()
def ious(
    network: torch.nn.Module, images: torch.Tensor, masks: torch.Tensor, only_water: bool = False
) -> list[float]:
    logits = (network(standardised(part)) for part in images.split(BATCH))
    enlarged = (functional.interpolate(x, masks.shape[1:], mode="bilinear") for x in logits)
    predicted = torch.cat([x.argmax(1) for x in enlarged])
    predicted = predicted == WATER if only_water else predicted
    predicted, truth = predicted[masks != IGNORE], masks[masks != IGNORE]
    pairs = ((predicted == index, truth == index) for index in truth.unique())
    return [float((one & other).sum() / (one | other).sum()) for one, other in pairs]


def scored(out: str, data: str, minutes: float, side: int, *others: str) -> None:
    """As `materials.scored`. The classes of `others` are "not water" and "water"."""
    started = time.monotonic()
    torch.manual_seed(0)
    images, masks = read_split(Path(data), "train", side)
    masks = functional.interpolate(masks[:, None], (side, side), mode="nearest-exact")[:, 0].long()
    classes = Path(data, "classes.txt").read_text().splitlines()
    network = train(images, masks, len(classes), 60 * minutes)

    def score(images: torch.Tensor, masks: torch.Tensor) -> float:
        own = ious(network, images, masks)
        return own[classes.index("ship")] if "ship" in classes else float(np.mean(own))

    images, masks = read_split(Path(data), "test", side)
    scores = {"val": score(*read_split(Path(data), "val", side)), "test": score(images, masks)}
    scores["seconds"] = time.monotonic() - started
    scores["dim"] = score((DIM * images).byte(), masks)
    for other in map(Path, others):
        scores[other.name] = float(np.mean(ious(network, *read_split(other, "test", side), True)))
    Path(out, "scores.json").write_text(json.dumps(scores))
