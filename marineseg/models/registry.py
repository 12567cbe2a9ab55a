"""The table of models. Reading it does not load TensorFlow."""

import pkgutil
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from data_tools import InputError
from marineseg.config.model_settings import (
    CGSegNetSettings,
    DINOv2Settings,
    HRNetSettings,
    LiteSettings,
    baseline_settings,
)
from marineseg.config.recipes import (
    CA2HRNET_PAPER,
    CGSEGNET_PAPER,
    DINOV2,
    FULL_SIZE,
    LITE,
    MOBILENET_LITE,
    SHARED,
    Recipe,
    Settings,
)
from marineseg.display.tables import Table
from marineseg.models.downloads import DINOV2_BY_WIDTH, MOBILENET

if TYPE_CHECKING:
    import keras

RESNET_18, RESNET_50 = "timm/resnet18.a1_in1k", "timm/resnet50.a1_in1k"
# The model whose encoder is frozen, so that it cannot do without its published weights.
TEACHER = "dinov2"
# The model that is trained when none is named.
STUDENT = "mobilenet-lite"
SWIN_TINY = "timm/swin_tiny_patch4_window7_224.ms_in1k"


@dataclass(frozen=True)
class ModelEntry:
    """A row of the table.

    Attributes:
        builder: "module:function", which takes classes, an input shape, a name and `settings`.
        source: Where the model is published.
        millions: Trainable parameters with 3 channels and 2 classes. A test counts them.
        weights: A repository on the Hugging Face hub, for `pretrained`.
        scenario: The simulated scenario that stands in when no data is given.
    """

    builder: str
    source: str
    millions: float
    settings: Settings
    weights: str | None = None
    scenario: str = "night"
    default: Recipe = SHARED
    paper: Recipe = CGSEGNET_PAPER

    def recipe(self, name: str | None) -> Recipe:
        if name not in (None, "default", "paper"):
            raise InputError(f"There is no recipe {name!r}. Choose default or paper.")
        return self.paper if name == "paper" else self.default


def _hrnet(source: str, millions: float, **settings: Any) -> ModelEntry:
    return ModelEntry(
        "ca2hrnet_tf:CA2HRNet",
        source,
        millions,
        HRNetSettings(**settings),
        weights="timm/hrnet_w32.ms_in1k",
        scenario="2",
        default=FULL_SIZE,
        paper=CA2HRNET_PAPER,
    )


def _baseline(
    builder: str, source: str, millions: float, weights: str | None = None, **defaults: Any
) -> ModelEntry:
    return ModelEntry(
        f"marineseg.models.baselines.{builder}",
        source,
        millions,
        baseline_settings(**defaults),
        weights,
    )


MODELS = {
    "ca2hrnet": _hrnet("The CA2HRNet paper", 30.4),
    "cgsegnet": ModelEntry(
        "cgsegnet_tf:CGSegNet",
        "The CGSegNet paper",
        34.3,
        CGSegNetSettings(),
        RESNET_18,
    ),
    "ca2hrnet-lite": ModelEntry(
        "ca2hrnet_tf:CA2HRNetLite",
        "Ours, after CA2HRNet",
        1.19,
        LiteSettings(),
        scenario="2",
        default=LITE,
        paper=CA2HRNET_PAPER,
    ),
    "cgsegnet-lite": ModelEntry(
        "cgsegnet_tf:CGSegNetLite",
        "Ours, after CGSegNet",
        1.07,
        LiteSettings(),
        default=LITE.model_copy(update={"clutter": 0.2}),
    ),
    "mobilenet-lite": ModelEntry(
        "marineseg.models.mobilenet_lite:MobileNetLite",
        "Ours, on Qin et al., ECCV 2024",
        1.23,
        baseline_settings(width=16),
        MOBILENET,
        scenario="2",
        default=MOBILENET_LITE,
        paper=CA2HRNET_PAPER,
    ),
    TEACHER: ModelEntry(
        "marineseg.models.dinov2:DINOv2",
        "Ours, on Oquab et al., TMLR 2024",
        0.11,
        DINOv2Settings(),
        DINOV2_BY_WIDTH[384],
        scenario="2",
        default=DINOV2,
        paper=DINOV2,
    ),
    "hrnet": _hrnet("Wang et al., TPAMI 2020", 29.5, attention="none", eca=False),
    "hrnet-se": _hrnet("HRNet with Hu et al., CVPR 2018", 29.6, attention="se"),
    "hrnet-ca": _hrnet("HRNet with Hou et al., CVPR 2021", 29.6, attention="ca"),
    "fcn": _baseline("fcn:FCN", "Long et al., CVPR 2015", 134.3, width=64),
    "unet": _baseline("unet:UNet", "Ronneberger et al., MICCAI 2015", 31.0, width=64),
    "pspnet": _baseline(
        "pspnet:PSPNet", "Zhao et al., CVPR 2017", 48.9, RESNET_50, width=64, depths=(3, 4, 6, 3)
    ),
    "deeplabv3plus": _baseline(
        "deeplabv3plus:DeepLabV3Plus",
        "Chen et al., ECCV 2018",
        26.7,
        RESNET_50,
        width=64,
        depths=(3, 4, 6, 3),
        separable=True,
    ),
    "swin": _baseline(
        "swin_upernet:SwinUPerNet",
        "Liu et al., ICCV 2021",
        59.8,
        SWIN_TINY,
        width=96,
        depths=(2, 2, 6, 2),
        head_width=512,
        drop_path=0.1,
    ),
    "swin-unet": _baseline(
        "swin_unet:SwinUnet",
        "Cao et al., ECCV Workshops 2022",
        27.2,
        SWIN_TINY,
        width=96,
        depths=(2, 2, 2, 2),
        drop_path=0.2,
        skips="inputs",
    ),
    "segformer": _baseline(
        "segformer:SegFormer",
        "Xie et al., NeurIPS 2021",
        27.3,
        width=64,
        depths=(3, 4, 6, 3),
        head_width=768,
        drop_path=0.1,
    ),
    "isnet": _baseline("isnet:ISNet", "Zhang et al., CVPR 2022", 0.99, width=16, depth=4),
    "agpcnet": _baseline(
        "agpcnet:AGPCNet", "Zhang et al., TAES 2023", 12.4, RESNET_18, width=64, depths=(2, 2, 2, 2)
    ),
    "msaffnet": _baseline("msaffnet:MSAFFNet", "Tong et al., TGRS 2023", 0.47, width=16, depth=3),
}
# A Keras model of the user's own has no builder and no settings.
OWN_MODEL = ModelEntry("", "", 0, Settings(), scenario="2")


def model_entry(name: str | None) -> ModelEntry:
    if name not in MODELS:
        wrong = f"There is no model {name!r}" if name else "No model is named"
        raise InputError(f"{wrong}. Give --model one of: {', '.join(MODELS)}.")
    return MODELS[name]


def build_model(name: str, classes: int, channels: int, settings: dict[str, Any]) -> "keras.Model":
    builder = pkgutil.resolve_name(model_entry(name).builder)
    network = builder(classes, (None, None, channels), name=name, **settings)
    # Keras numbers unnamed layers across the process, and TensorFlow orders its sums by name.
    # Numbered by place, a model learns the same weights whatever was built before it.
    for place, layer in enumerate(network.layers):
        stem = re.sub(r"_\d+$", "", layer.name)
        if stem.replace("_", "") == type(layer).__name__.lower():
            layer.name = f"{stem}_{place}"
    return network


def register_layers() -> None:
    """Imports every model, so that Keras can find the layers that a saved one names."""
    for entry in MODELS.values():
        pkgutil.resolve_name(entry.builder)


def model_table() -> Table:
    rows = [
        [name, f"{entry.millions:g}", entry.weights or "", entry.source]
        for name, entry in MODELS.items()
    ]
    return Table(["model", "parameters, M", "--pretrained", "source"], rows, text=(0, 2, 3))
