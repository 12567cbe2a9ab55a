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


def _setting(default: Any, description: str) -> Any:
    return Field(default, description=description)


class Recipe(Settings):
    """How to train. Each field is also a keyword of `train`, and a key of `--set`.

    Given to `train`, the fields that were set replace those of the model's own recipe.

    >>> marineseg.Recipe(epochs=50, learning_rate=0.001).optimizer
    'adamw'
    """

    epochs: PositiveInt | None = _setting(
        None, "The budget in epochs. An epoch draws as many crops as there are training frames."
    )
    minutes: PositiveFloat | None = _setting(
        8, "The budget in minutes from the first step, validation included."
    )
    size: SizeSetting | None = _setting(
        None, "The working size, HxW, that frames are fitted into. By default it suits the data."
    )
    crop: SizeSetting | None = _setting(
        None, "The size of a training crop, HxW. By default it suits the data."
    )
    mosaic: PositiveInt = _setting(
        16,
        "Crops laid side by side as one image. Global pooling that is trained on single crops "
        "does not carry over to whole frames.",
    )
    stretch: bool = _setting(
        False,
        "Where there is a water class, stretch a frame of another shape to the working size, by "
        "up to 2.25 times, in place of padding it.",
    )
    tile: Side = _setting(1280, "A working size with a longer side is predicted in blended tiles.")
    batch_size: PositiveInt | None = _setting(
        None, "Crops in a step, over all devices. By default `step_pixels` decides, from 4 to 32."
    )
    step_pixels: PositiveInt = _setting(
        2**17,
        "Pixels in a step, where `batch_size` is not given. A close-up takes at most half. "
        "On a GPU it is 2097152, or twice that for the lite models and `dinov2`.",
    )
    optimizer: Literal["adamw", "muon", "sgd"] = _setting(
        "adamw",
        "SGD has momentum 0.9. Muon orthogonalises each kernel's step, in blocks of 64 rows if "
        "both sides exceed 256, and leaves the other weights to AdamW.",
    )
    learning_rate: PositiveFloat = _setting(
        3e-3,
        "The peak learning rate. On a GPU it is doubled, unless the weights were trained before.",
    )
    weight_decay: NonNegativeFloat = _setting(0.02, "The weight decay.")
    schedule: Literal["cosine", "poly"] = _setting("cosine", "The decay of the learning rate.")
    warmup: Share = _setting(0.05, "The share of the budget spent warming up.")
    dice: NonNegativeFloat = _setting(
        1.0,
        "The weight of soft Dice over the batch, added to cross-entropy. It keeps rare classes.",
    )
    local_dice: NonNegativeFloat = _setting(
        1.0, "The weight of soft Dice in 32×32 windows, where small objects weigh most."
    )
    focal: NonNegativeFloat = _setting(0.0, "The focal exponent of the cross-entropy.")
    box_fill: NonNegativeFloat = _setting(
        0.6,
        "How strongly the middle of a box is taught to be its object. Less gives truer outlines, "
        "but a model with no teacher may then keep only a few lines. With one, it is 0.3.",
    )
    distillation: NonNegativeFloat = _setting(
        1.0, "The weight of the divergence from a teacher's probabilities."
    )
    unlabelled_frames: PositiveInt = _setting(
        2000,
        "The most unlabelled frames that a teacher labels. A budget in minutes may allow fewer.",
    )
    focus: Share = _setting(0.4, "The share of crops aimed at an object, rare classes more often.")
    clutter: Share = _setting(
        0.45, "The share of crops aimed at hard negatives: textured spots, such as glitter."
    )
    flip: bool = _setting(True, "Mirror half of the crops left to right.")
    flip_vertical: bool = _setting(False, "Mirror half of the crops top to bottom.")
    rotation: NonNegativeFloat = _setting(0.05, "The largest rotation, in radians.")
    zoom: Annotated[float, Field(ge=1)] = _setting(1.25, "The largest scale factor, up or down.")
    warp: Share = _setting(
        1.0, "The share of crops that are rotated and zoomed. The rest keep their edges exact."
    )
    colour: Share = _setting(0.2, "The largest change of contrast. Brightness and tint follow it.")
    weather: Share = _setting(
        0.0,
        "The share of 8-bit crops that get some of dusk, haze, a colour cast, glare, blur and "
        "reflections in the water.",
    )
    confirm: bool = _setting(True, "Let validation choose the object threshold. If false, it is 0.")
    holdout: bool = _setting(
        True, "If false, all frames are trained and scored on, to check a fit."
    )
    trial: NonNegativeInt = _setting(
        0, "Another seed for the starting weights and the order of the data, with the same split."
    )
    precision: Literal["auto", "float32", "mixed_bfloat16", "mixed_float16"] = _setting(
        "auto",
        "`auto` is bfloat16 on CPUs with AVX-512 BF16 and on recent GPUs, float16 on Volta and "
        "Turing, and float32 elsewhere.",
    )
    xla: bool | None = _setting(
        None, "Compile with XLA. By default only on GPUs, since it is slower on a CPU."
    )


# A lite model needs larger steps to keep a CPU busy, and holds a 4K frame without tiles.
LITE = Recipe(
    optimizer="muon",
    learning_rate=0.01,
    weight_decay=0.1,
    schedule="poly",
    step_pixels=2**19,
    tile=4096,
    stretch=True,
    warp=0.4,
    weather=0.3,
)

# At a higher rate, it forgets what ImageNet taught it of other places.
MOBILENET_LITE = LITE.model_copy(update={"learning_rate": 0.002, "weather": 0.4})

# Only a small decoder learns, and it has no global pooling for a mosaic to serve.
DINOV2 = LITE.model_copy(
    update={"minutes": 4, "mosaic": 1, "learning_rate": 0.005, "weather": 0.4, "box_fill": 0.3}
)

# Muon suits short runs from random weights.
FULL_SIZE = Recipe(optimizer="muon", learning_rate=0.006, schedule="poly", weather=0.3)

# For CGSegNet and the baselines, and for every row of a table.
SHARED = FULL_SIZE.model_copy(update={"learning_rate": 0.003, "clutter": 0.2})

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
