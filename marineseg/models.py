"""The table of models. Reading it does not load TensorFlow."""

import pkgutil
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PositiveInt

from data_tools import InputError
from marineseg.recipes import CA2HRNET_PAPER, CGSEGNET_PAPER, LITE, Recipe, Settings

if TYPE_CHECKING:
    import keras

CommaList = BeforeValidator(lambda value: value.split(",") if isinstance(value, str) else value)
Width = Annotated[int, Field(ge=4, multiple_of=4)]
FourDepths = Annotated[tuple[PositiveInt, PositiveInt, PositiveInt, PositiveInt], CommaList]


class HRNetSettings(Settings):
    width: Width = 32
    stem_width: PositiveInt = 64
    modules: Annotated[tuple[PositiveInt, PositiveInt, PositiveInt], CommaList] = (1, 4, 3)
    blocks: PositiveInt = 4
    attention: Literal["c2ba2m2", "se", "ca", "none"] = "c2ba2m2"
    eca: bool = True


class CGSegNetSettings(Settings):
    width: Width = 64
    local_depths: FourDepths = (2, 2, 2, 2)
    global_depths: FourDepths = (2, 2, 2, 3)
    branches: Annotated[
        tuple[Literal["local", "global", "hog"], ...], CommaList, Field(min_length=1)
    ] = ("local", "global", "hog")
    branch_fusion: Literal["amf", "add", "concat", "cbam"] = "amf"
    hog_fusion: Literal["hdf", "add", "concat", "cbam"] = "hdf"
    gated: bool = True
    signed_hog: bool = False


class LiteSettings(Settings):
    width: Width = 16
    depth: PositiveInt = 2


@dataclass(frozen=True)
class ModelEntry:
    """`builder` is "module:function"; `weights` is a timm repository on the Hugging Face hub."""

    builder: str
    settings: Settings
    weights: str | None
    scenario: str
    default: Recipe
    paper: Recipe


def _hrnet(**settings: Any) -> ModelEntry:
    return ModelEntry(
        "ca2hrnet_tf:CA2HRNet",
        HRNetSettings(**settings),
        weights="timm/hrnet_w32.ms_in1k",
        scenario="2",
        default=Recipe(),
        paper=CA2HRNET_PAPER,
    )


MODELS = {
    "ca2hrnet": _hrnet(),
    "hrnet": _hrnet(attention="none", eca=False),
    "hrnet-se": _hrnet(attention="se"),
    "hrnet-ca": _hrnet(attention="ca"),
    "cgsegnet": ModelEntry(
        "cgsegnet_tf:CGSegNet",
        CGSegNetSettings(),
        weights="timm/resnet18.a1_in1k",
        scenario="night",
        default=Recipe(learning_rate=1e-3, clutter=0.2),
        paper=CGSEGNET_PAPER,
    ),
    "ca2hrnet-lite": ModelEntry(
        "ca2hrnet_tf:CA2HRNetLite",
        LiteSettings(),
        weights=None,
        scenario="2",
        default=LITE,
        paper=CA2HRNET_PAPER,
    ),
    "cgsegnet-lite": ModelEntry(
        "cgsegnet_tf:CGSegNetLite",
        LiteSettings(),
        weights=None,
        scenario="night",
        default=LITE.model_copy(update={"clutter": 0.2}),
        paper=CGSEGNET_PAPER,
    ),
}


def model_entry(name: str | None) -> ModelEntry:
    if name not in MODELS:
        wrong = f"There is no model {name!r}" if name else "No model is named"
        raise InputError(f"{wrong}. Give --model one of: {', '.join(MODELS)}.")
    return MODELS[name]


def build_model(name: str, classes: int, channels: int, settings: dict[str, Any]) -> "keras.Model":
    builder = pkgutil.resolve_name(model_entry(name).builder)
    return builder(classes, (None, None, channels), name=name, **settings)
