"""Published weights: a file of the user's, or a fixed revision on the Hugging Face hub."""

from pathlib import Path

import safetensors

from data_tools import InputError
from marineseg.runtime.startup import without_telemetry

FILE = "model.safetensors"
DINOV2_BY_WIDTH = {384: "facebook/dinov2-small", 768: "facebook/dinov2-base"}
MOBILENET = "timm/mobilenetv4_conv_small.e2400_r224_in1k"
REVISIONS = {
    "timm/resnet18.a1_in1k": "491b427b45c94c7fb0e78b5474cc919aff584bbf",
    "timm/resnet50.a1_in1k": "767268603ca0cb0bfe326fa87277f19c419566ef",
    "timm/swin_tiny_patch4_window7_224.ms_in1k": "4cc3a7275b50b53a7bec45f32c236ebe64227cff",
    MOBILENET: "331fb803779522b685cf942e15f914fb6741c1eb",
    "facebook/dinov2-small": "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "facebook/dinov2-base": "f9e44c814b77203eaa57a6bdbbd535f21ede1415",
}


@without_telemetry()
def weights_file(source: str, way_on: str = "give it with --weights FILE") -> Path:
    """`source` is the absolute path of a safetensors file, or a repository on the hub."""
    if Path(source).is_absolute():
        return Path(source)
    import huggingface_hub

    revision = REVISIONS.get(source, "main")
    try:
        return Path(huggingface_hub.hf_hub_download(source, FILE, revision=revision))
    # A transfer that is cut raises the errors of whichever HTTP client the hub's library uses.
    except Exception as error:
        raise InputError(
            f"{source} could not be downloaded ({type(error).__name__}). Fetch "
            f"https://huggingface.co/{source}/resolve/{revision}/{FILE} by hand, and {way_on}."
        ) from None


def dinov2_shape(file: Path) -> dict[str, int]:
    """The `width` and `depth` of the encoder in a file."""
    try:
        with safetensors.safe_open(file, "np") as stored:
            width = stored.get_slice("embeddings.cls_token").get_shape()[-1]
            names = stored.keys()
    except (safetensors.SafetensorError, OSError) as error:
        raise InputError(
            f"{file} does not hold DINOv2 ({error}). Give the {FILE} of {DINOV2_BY_WIDTH[384]}."
        ) from None
    return {"width": width, "depth": sum(name.endswith("norm1.weight") for name in names)}
