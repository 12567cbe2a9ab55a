"""Typed training settings, and the recipes that fill them in."""

import re
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
)

MIN_SIDE = 32
Side = Annotated[int, Field(ge=MIN_SIDE, le=8192)]
Share = Annotated[float, Field(ge=0, le=1)]


def _parse_size(value: Any) -> Any:
    sides = re.split("[x×,]", str(value).lower()) if isinstance(value, str | int) else value
    return sides * 2 if isinstance(sides, list) and len(sides) == 1 else sides


SizeSetting = Annotated[tuple[Side, Side], BeforeValidator(_parse_size)]


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Recipe(Settings):
    """How to train. These defaults are the default recipe; docs/training.md explains each.

    `size`, `crop` and `batch_size` are chosen to suit the data where they are None.
    """

    epochs: PositiveInt | None = None
    minutes: PositiveFloat | None = 8
    size: SizeSetting | None = None
    crop: SizeSetting | None = None
    mosaic: PositiveInt = 16
    tile: Side = 1280
    batch_size: PositiveInt | None = None
    step_pixels: PositiveInt = 2**17
    optimizer: Literal["adamw", "muon", "sgd"] = "adamw"
    learning_rate: PositiveFloat = 3e-3
    weight_decay: NonNegativeFloat = 0.02
    schedule: Literal["cosine", "poly"] = "cosine"
    warmup: Share = 0.05
    dice: NonNegativeFloat = 1.0
    local_dice: NonNegativeFloat = 1.0
    focal: NonNegativeFloat = 0.0
    distillation: NonNegativeFloat = 1.0
    focus: Share = 0.4
    clutter: Share = 0.45
    flip: bool = True
    flip_vertical: bool = False
    rotation: NonNegativeFloat = 0.05
    zoom: Annotated[float, Field(ge=1)] = 1.25
    colour: Share = 0.2
    confirm: bool = True
    holdout: bool = True
    trial: NonNegativeInt = 0
    precision: Literal["auto", "float32", "mixed_bfloat16", "mixed_float16"] = "auto"
    xla: bool | None = None


# A lite model needs larger steps to keep a CPU busy, and holds a 4K frame without tiles.
LITE = Recipe(
    optimizer="muon",
    learning_rate=0.01,
    weight_decay=0.1,
    schedule="poly",
    step_pixels=2**19,
    tile=4096,
)

# For the baselines, and for every row of a table. Muon suits short runs from random weights.
SHARED = Recipe(optimizer="muon", schedule="poly", clutter=0.2)

_PLAIN = Recipe(
    minutes=None,
    mosaic=1,
    dice=0,
    local_dice=0,
    confirm=False,
    focus=0,
    clutter=0,
    rotation=0,
    zoom=1,
    colour=0,
    warmup=0,
)

# The paper gives the size and the flips. The rest is ours.
CA2HRNET_PAPER = _PLAIN.model_copy(
    update={
        "epochs": 100,
        "size": (480, 480),
        "crop": (480, 480),
        "flip_vertical": True,
        "batch_size": 2,
        "learning_rate": 1e-3,
        "warmup": 0.05,
    }
)
# The paper gives all but the weight decay and the range of its random crops.
CGSEGNET_PAPER = _PLAIN.model_copy(
    update={
        "epochs": 200,
        "size": (640, 640),
        "crop": (640, 640),
        "batch_size": 8,
        "optimizer": "sgd",
        "learning_rate": 0.04,
        "weight_decay": 1e-4,
        "schedule": "poly",
        "rotation": 0.83,
        "zoom": 1.25,
    }
)
