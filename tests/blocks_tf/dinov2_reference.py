"""Saves an input and the features of `transformers`' DINOv2. Runs in the peers' environment."""

import sys

import numpy as np
import torch
from safetensors.torch import load_file
from transformers import Dinov2Config, Dinov2Model

file, width, depth, rows, columns = sys.argv[1], *map(int, sys.argv[2:])
heads = max(width // 64, 1)
shape = {"hidden_size": width, "num_hidden_layers": depth, "num_attention_heads": heads}
config, state = Dinov2Config(image_size=518, **shape), load_file(file)
state.setdefault("embeddings.mask_token", torch.zeros(1, width))
model = Dinov2Model.from_pretrained(None, config=config, state_dict=state).eval()
levels = np.random.default_rng(0).integers(0, 256, (2, 14 * rows, 14 * columns, 3))
image = (levels / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
with torch.no_grad():
    pixels = torch.tensor(image, dtype=torch.float32).permute(0, 3, 1, 2)
    outputs = model(pixels, output_hidden_states=True)
    middle = model.layernorm(outputs.hidden_states[2 * depth // 3])
    tokens = torch.cat([middle, outputs.last_hidden_state], -1)[:, 1:]
np.savez("reference.npz", levels, tokens.reshape(2, rows, columns, -1).numpy())
