"""The typed settings of each model's architecture."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PositiveInt, create_model

from marineseg.recipes import Settings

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


BASELINE_SETTINGS = {
    "width": Width,
    "head_width": Width,
    "depth": PositiveInt,
    "depths": FourDepths,
    "drop_path": Annotated[float, Field(ge=0, lt=1)],
}


def baseline_settings(**defaults: Any) -> Settings:
    fields: dict[str, Any] = {key: (BASELINE_SETTINGS[key], defaults[key]) for key in defaults}
    return create_model("BaselineSettings", __base__=Settings, **fields)()
