"""The typed settings of each model's architecture."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PositiveInt, create_model

from marineseg.config.recipes import Settings

CommaList = BeforeValidator(lambda value: value.split(",") if isinstance(value, str) else value)
FourDepths = Annotated[tuple[PositiveInt, PositiveInt, PositiveInt, PositiveInt], CommaList]
Channels = Annotated[int, Field(ge=4, multiple_of=4)]
Width = Annotated[
    Channels, Field(description="Channels of the first stage, a multiple of 4. Others follow it.")
]
Depth = Annotated[PositiveInt, Field(description="Blocks in each stage.")]


class HRNetSettings(Settings):
    width: Width = 32
    stem_width: PositiveInt = Field(
        default=64, description="Channels of the stem and the bottlenecks."
    )
    modules: Annotated[tuple[PositiveInt, PositiveInt, PositiveInt], CommaList] = Field(
        default=(1, 4, 3), description="Exchange modules in stages 2, 3 and 4."
    )
    blocks: PositiveInt = Field(
        default=4, description="Residual blocks in each branch of each module."
    )
    attention: Literal["c2ba2m2", "se", "ca", "none"] = Field(
        default="c2ba2m2", description="The attention after each of the four branches."
    )
    eca: bool = Field(
        default=True, description="Efficient channel attention before the classifier."
    )


class CGSegNetSettings(Settings):
    width: Width = 64
    local_depths: FourDepths = Field(
        default=(2, 2, 2, 2), description="Residual blocks in each stage of the local branch."
    )
    global_depths: FourDepths = Field(
        default=(2, 2, 2, 3), description="Transformer layers in each stage of the global branch."
    )
    branches: Annotated[tuple[Literal["local", "global", "hog"], ...], CommaList] = Field(
        default=("local", "global", "hog"),
        min_length=1,
        description="Any of local, global and hog, as in the paper's Table 3.",
    )
    branch_fusion: Literal["amf", "add", "concat", "cbam"] = Field(
        default="amf", description="How the two deep branches are joined, as in Table 4."
    )
    hog_fusion: Literal["hdf", "add", "concat", "cbam"] = Field(
        default="hdf", description="How HOG features are joined to them, as in Table 4."
    )
    gated: bool = Field(
        default=True,
        description="GA gates its input. If false, it gives the sigmoid alone, as in Eq. 17.",
    )
    signed_hog: bool = Field(
        default=False, description="18 bins over 360° in place of 9 over 180°."
    )
    max_pooling: bool = Field(
        default=False,
        description="The local branch shrinks by max-pooling, as in section 3.2, and not by the "
        "strides that ImageNet weights were trained with.",
    )


class LiteSettings(Settings):
    width: Width = 16
    depth: Depth = 2


class DINOv2Settings(Settings):
    width: PositiveInt = Field(
        default=384, description="Channels of the encoder: 384 is DINOv2-small, and 768 is base."
    )
    depth: PositiveInt = Field(default=12, description="Blocks of the encoder. Its weights decide.")
    patches: PositiveInt = Field(
        default=676, description="About how many 14×14 patches the encoder resizes a frame to."
    )
    head_width: Channels = Field(default=64, description="Channels of the decoder.")


BASELINE_SETTINGS = {
    "width": Width,
    "head_width": Annotated[Channels, Field(description="Channels of the decoder.")],
    "depth": Depth,
    "depths": Annotated[FourDepths, Field(description="Blocks in each of the four stages.")],
    "drop_path": Annotated[
        float, Field(ge=0, lt=1, description="The rate of stochastic depth in the last block.")
    ],
    "separable": Annotated[
        bool, Field(description="Depthwise separable convolutions in ASPP and the decoder.")
    ],
    "skips": Annotated[
        Literal["inputs", "outputs"],
        Field(description="What the decoder gets of each stage. The authors' code takes inputs."),
    ],
}


def baseline_settings(**defaults: Any) -> Settings:
    fields: dict[str, Any] = {key: (BASELINE_SETTINGS[key], defaults[key]) for key in defaults}
    return create_model("BaselineSettings", __base__=Settings, **fields)()
