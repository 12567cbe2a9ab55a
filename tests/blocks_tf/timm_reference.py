"""Saves a timm encoder's weights, an input and its features. Runs in the peers' environment."""

import os
import sys

import huggingface_hub
import numpy as np
import timm
import torch
from safetensors.torch import save_file

name, channels, pretrained, folder = (
    sys.argv[1],
    int(sys.argv[2]),
    sys.argv[3] == "True",
    sys.argv[4],
)
if pretrained:
    try:
        huggingface_hub.hf_hub_download(f"timm/{name}", "model.safetensors")
    except OSError:
        sys.exit(os.EX_UNAVAILABLE)
torch.manual_seed(0)
options = {"output_stride": 8} if name.startswith("resnet50") else {}
model = timm.create_model(name, pretrained=pretrained, **options).eval()
if not pretrained:
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.weight.data.uniform_(0.3, 0.6)
            module.running_var.uniform_(0.8, 1.5)
            module.bias.data.normal_(0, 0.1)
            module.running_mean.normal_(0, 0.1)
save_file(model.state_dict(), f"{folder}/weights.safetensors")
image = torch.randn(1, channels, *((224, 224) if name.startswith("swin") else (64, 96)))
features = []
if name.startswith("hrnet"):
    model.stage4[-1].register_forward_hook(lambda _, __, maps: features.extend(maps))
elif name.startswith("mobilenet"):
    for stage in (model.bn1, *model.blocks[:4]):
        stage.register_forward_hook(lambda _, __, output: features.append(output.clone()))
elif name.startswith("swin"):
    for stage in model.layers:
        stage.register_forward_hook(lambda _, __, out: features.append(out.permute(0, 3, 1, 2)))
else:
    for stage in (model.layer1, model.layer2, model.layer3, model.layer4):
        stage.register_forward_hook(lambda _, __, output: features.append(output))
with torch.no_grad():
    model(image.expand(-1, 3, -1, -1))
np.savez(f"{folder}/maps.npz", *(x.permute(0, 2, 3, 1).numpy() for x in (image, *features)))
