"""The peers, tuned for a CPU: channels last, bfloat16 and a fused optimizer."""

from collections.abc import Callable

import segmentation_models_pytorch as smp
import timm
import torch
from torch.nn import functional

Work = Callable[[], object]
CLASSES = 2


class HRNetW32(torch.nn.Module):
    """timm's backbone under HRNetV2's segmentation head."""

    def __init__(self) -> None:
        super().__init__()
        self.backbone = timm.create_model(
            "hrnet_w32", features_only=True, feature_location="", out_indices=(1, 2, 3, 4)
        )
        self.head = torch.nn.Sequential(
            torch.nn.Conv2d(480, 480, 1, bias=False),
            torch.nn.BatchNorm2d(480),
            torch.nn.ReLU(inplace=True),
            torch.nn.Conv2d(480, CLASSES, 1),
        )

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        finest, *coarser = self.backbone(image)
        enlarged = [functional.interpolate(x, finest.shape[2:], mode="bilinear") for x in coarser]
        logits = self.head(torch.cat([finest, *enlarged], dim=1))
        return functional.interpolate(logits, image.shape[2:], mode="bilinear")


def _prepared(name: str, batch: int, side: int) -> tuple[torch.nn.Module, torch.Tensor]:
    if name == "hrnet":
        model = HRNetW32()
    else:
        encoder = "tu-swin_tiny_patch4_window7_224"
        model = smp.UPerNet(encoder, encoder_weights=None, classes=CLASSES, img_size=side)
    images = torch.randn(batch, 3, side, side).contiguous(memory_format=torch.channels_last)
    return model.to(memory_format=torch.channels_last), images


def frame(name: str, side: int) -> Work:
    model, image = _prepared(name, 1, side)
    model = model.eval().bfloat16()
    return torch.inference_mode()(lambda: model(image.bfloat16()))


def training_step(name: str, batch: int, side: int) -> Work:
    model, images = _prepared(name, batch, side)
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)
    masks = torch.randint(CLASSES, (batch, side, side))

    def step() -> None:
        with torch.autocast("cpu"):
            logits = model(images)
        optimizer.zero_grad()
        functional.cross_entropy(logits.float(), masks).backward()
        optimizer.step()

    return step
