"""Trains the peer, a U-Net on an ImageNet ResNet-18, for a fixed time.

The frames are held in memory, and the network runs channels last, in bfloat16.
"""

import json
import math
import time
from pathlib import Path

import numpy as np
import segmentation_models_pytorch as smp
import torch
from PIL import Image
from torch.nn import functional

BATCH = 8
PEAK_RATE = 2e-3
WARMUP = 0.05
IGNORE = 255


def read_split(data: Path, split: str) -> tuple[torch.Tensor, torch.Tensor]:
    files = sorted((data / "images" / split).iterdir())
    images = [np.asarray(Image.open(file).convert("RGB")) for file in files]
    masks = [np.asarray(Image.open(data / "masks" / split / f"{file.stem}.png")) for file in files]
    return torch.tensor(np.stack(images)).permute(0, 3, 1, 2), torch.tensor(np.stack(masks)).long()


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
def mean_iou(network: torch.nn.Module, images: torch.Tensor, masks: torch.Tensor) -> float:
    predicted = torch.cat([network(standardised(part)).argmax(1) for part in images.split(BATCH)])
    predicted, truth = predicted[masks != IGNORE], masks[masks != IGNORE]
    pairs = ((predicted == index, truth == index) for index in truth.unique())
    return float(np.mean([(one & other).sum() / (one | other).sum() for one, other in pairs]))


def scored(out: str, data: str, minutes: float) -> None:
    started = time.monotonic()
    torch.manual_seed(0)
    images, masks = read_split(Path(data), "train")
    network = train(images, masks, int(masks[masks != IGNORE].max()) + 1, 60 * minutes)
    scores = {part: mean_iou(network, *read_split(Path(data), part)) for part in ("val", "test")}
    Path(out, "scores.json").write_text(
        json.dumps(scores | {"seconds": time.monotonic() - started})
    )
