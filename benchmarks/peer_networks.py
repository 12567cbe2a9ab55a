"""The peers' networks, from timm, segmentation_models.pytorch and Ultralytics: random weights."""

import os
import sys
import warnings
from pathlib import Path

import segmentation_models_pytorch as smp
import timm
import torch
from torch.nn import functional

STRIDE = 32


class HRNetW32(torch.nn.Module):
    """timm's backbone under HRNetV2's segmentation head."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.backbone = timm.create_model(
            "hrnet_w32", features_only=True, feature_location="", out_indices=(1, 2, 3, 4)
        )
        self.head = torch.nn.Sequential(
            torch.nn.Conv2d(480, 480, 1, bias=False),
            torch.nn.BatchNorm2d(480),
            torch.nn.ReLU(inplace=True),
            torch.nn.Conv2d(480, classes, 1),
        )

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        finest, *coarser = self.backbone(image)
        enlarged = [functional.interpolate(x, finest.shape[2:], mode="bilinear") for x in coarser]
        logits = self.head(torch.cat([finest, *enlarged], dim=1))
        return functional.interpolate(logits, image.shape[2:], mode="bilinear")


def _yolo(channels: int, classes: int) -> torch.nn.Module:
    """YOLO26n-sem, whose logits are left at stride 8. Ultralytics is AGPL: only peers import it."""
    os.environ["YOLO_OFFLINE"] = "True"
    from ultralytics.nn.tasks import SemanticSegmentationModel

    network = SemanticSegmentationModel("yolo26n-sem.yaml", channels, classes, verbose=False)
    network.model[-1].aux_head = None
    return network


def build(
    name: str, size: list[int], channels: int, classes: int, batch: int = 1
) -> tuple[torch.nn.Module, torch.Tensor]:
    """A network and a batch for it, both channels last."""
    height, width = (side + -side % STRIDE for side in size)
    options = {"encoder_weights": None, "in_channels": channels, "classes": classes}
    if name == "hrnet":
        network = HRNetW32(classes)
    elif name == "yolo":
        network = _yolo(channels, classes)
    elif name == "unet":
        network = smp.Unet("tu-resnet18", **options)
    elif name == "segformer":
        network = smp.Segformer("mit_b2", decoder_segmentation_channels=768, **options)
    elif name == "deeplabv3plus":
        network = smp.DeepLabV3Plus("resnet50", **options)
    else:
        # "upernet" has the library's narrower head, and "swin" the Swin paper's.
        options |= {"decoder_channels": 512} if name == "swin" else {}
        network = smp.UPerNet("tu-swin_tiny_patch4_window7_224", img_size=height, **options)
    images = torch.randn(batch, channels, height, width)
    layout = torch.channels_last
    return network.to(memory_format=layout), images.contiguous(memory_format=layout)


def convert(out: str, name: str, size: list[int], channels: int, classes: int) -> None:
    """Writes the network for OpenVINO. It sees one class only: the cheapest mask to write."""
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    warnings.simplefilter("ignore")
    network, image = build(name, size, channels, classes)
    *_, classifier = (one for one in network.modules() if isinstance(one, torch.nn.Conv2d))
    classifier.bias.data[0] = 1000
    model = openvino.convert_model(network.eval(), example_input=image, input=list(image.shape))
    openvino.save_model(model, Path(out) / "model.xml", compress_to_fp16=False)
