"""The formats that a model can be stored in, and how to recognise each."""

from pathlib import Path

from data_tools import InputError
from marineseg.runs.folder import CONFIG_FILE, MODEL_FILE

FORMATS = ("savedmodel", "onnx", "openvino", "litert")
OUTPUTS = ("mask", "probabilities")
SAVED_MODEL_CARD = Path("assets.extra/marineseg.json")
# The key of the card in the metadata of the single-file formats.
CARD_KEY = "marineseg"
SUFFIXES = {"onnx": ".onnx", "openvino": ".xml", "litert": ".tflite"}
OPENVINO_FILE = "model.xml"
# In an OpenVINO export, the network lies between the nodes of these names.
CANVAS_NODE, LOGITS_NODE = "network_canvas", "network_logits"


def recognise(path: Path) -> tuple[str, Path]:
    """ "run" or one of `FORMATS`, and the file or folder to open."""
    if (path / CONFIG_FILE).is_file():
        return "run", path
    if path.name == MODEL_FILE and (path.parent / CONFIG_FILE).is_file():
        return "run", path.parent
    if (path / "saved_model.pb").is_file():
        return "savedmodel", path
    for file in (path, path / OPENVINO_FILE, *(Path(f"{path}{end}") for end in SUFFIXES.values())):
        for name, suffix in SUFFIXES.items():
            if file.suffix.lower() == suffix and file.is_file():
                return name, file
    cause = "is not a model" if path.exists() else "does not exist"
    raise InputError(f"{path} {cause}. Give a run folder, or what `marineseg export` wrote.")
