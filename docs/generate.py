"""Writes api.md from the docstrings, and settings.md from the settings' fields: `make docs`."""

import inspect
import pkgutil
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import marineseg
from marineseg.config.recipes import Settings
from marineseg.config.settings import as_text, descriptions
from marineseg.models.registry import MODELS
from marineseg.runtime.startup import start_keras

NOTICE = "<!-- Written by `make docs`. Edit the source, not this page. -->"
PUBLIC = [
    *(f"marineseg.{name}" for name in marineseg.__all__ if name != "__version__"),
    "data_tools.open_dataset",
    *("ca2hrnet_tf.CA2HRNet", "ca2hrnet_tf.CA2HRNetLite"),
    *("cgsegnet_tf.CGSegNet", "cgsegnet_tf.CGSegNetLite", "cgsegnet_tf.HOG"),
    "blocks_tf.losses.SegmentationLoss",
]
# Of a class, only these members are public.
MEMBERS = {
    "marineseg.Run": "open config metrics history split_names model_file saved_model",
    "marineseg.Predictor": "predict stream",
    "marineseg.Prediction": (
        "probabilities objects shore water_edge overlay uncertainty to_supervision"
    ),
}
RECIPES = {
    "HRNets": MODELS["ca2hrnet"].default,
    "`cgsegnet`": MODELS["cgsegnet"].default,
    "`ca2hrnet-lite`": MODELS["ca2hrnet-lite"].default,
    "`cgsegnet-lite`": MODELS["cgsegnet-lite"].default,
    "`mobilenet-lite`": MODELS["mobilenet-lite"].default,
    "`dinov2`": MODELS["dinov2"].default,
    "baselines": MODELS["unet"].default,
}


def public_objects() -> Iterator[tuple[str, Any]]:
    start_keras()
    for name in PUBLIC:
        yield name, (found := pkgutil.resolve_name(name))
        for member in MEMBERS.get(name, "").split():
            yield f"{name}.{member}", getattr(found, member)


def api_page() -> str:
    parts = [
        f"# Python API\n\n{NOTICE}",
        "The tests run every example. `frames` is a labelled folder, `runs/first` a run trained on "
        "it,\nand `harbour.mp4` a video of ten frames. A path may be a string or a `Path`.",
    ]
    for name, found in public_objects():
        parts.append(f"{'#' * (name.count('.') + 1)} `{name.removeprefix('marineseg.')}`")
        if inspect.isroutine(found) and not isinstance(found, cached_property):
            parts.append(f"```python\n{name.rpartition('.')[2]}{_signature(found)}\n```")
        parts += map(_markdown, str(inspect.getdoc(found)).split("\n\n"))
    return "\n\n".join(parts) + "\n"


def _signature(function: Any) -> str:
    """Without types, which the arguments' descriptions give more readably."""
    given = inspect.signature(function).parameters.values()
    plain = [one.replace(annotation=one.empty) for one in given if one.name != "self"]
    return str(inspect.Signature(plain))


def _markdown(paragraph: str) -> str:
    if paragraph.startswith(">>>"):
        return f"```pycon\n{paragraph}\n```"
    heading, _, body = paragraph.partition(":\n")
    if heading not in ("Args", "Attributes"):
        return paragraph
    entries = re.findall(r"^    (\S+): (.*(?:\n        .*)*)", body, re.MULTILINE)
    rows = [[f"`{name}`", " ".join(text.split())] for name, text in entries]
    return _table(["Argument" if heading == "Args" else "Attribute", "Meaning"], rows)


def settings_page() -> str:
    by_kind: dict[tuple[str, ...], dict[str, Settings]] = defaultdict(dict)
    for name, entry in MODELS.items():
        kind = ("baselines",) if "baselines" in entry.builder else tuple(dict(entry.settings))
        by_kind[kind][f"`{name}`"] = entry.settings
    parts = [
        f"# Settings\n\n{NOTICE}",
        "Change one with `--set KEY=VALUE ...`, or as a keyword of `marineseg.train`. `null` is "
        "none.\n[Training](training.md#sizes) says how sizes are chosen.",
        "## The recipe",
        _settings_table(RECIPES),
        "## The models",
        *(f"For {', '.join(one)}:\n\n{_settings_table(one)}" for one in by_kind.values()),
    ]
    return "\n\n".join(parts) + "\n"


def _settings_table(owners: dict[str, Any]) -> str:
    described = {key: text for one in owners.values() for key, text in descriptions(one).items()}
    rows = []
    for key, text in described.items():
        users = defaultdict(list)
        for name, settings in owners.items():
            if key in dict(settings):
                users[f"`{as_text(getattr(settings, key))}`"].append(name)
        shared = [value for value, names in users.items() if len(names) == len(owners)]
        defaults = shared or [f"{value} ({', '.join(names)})" for value, names in users.items()]
        rows.append([f"`{key}`", "; ".join(defaults), text])
    return _table(["Setting", "Default", "Meaning"], rows)


def _table(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


PAGES = {"api.md": api_page, "settings.md": settings_page}

if __name__ == "__main__":
    for file, page in PAGES.items():
        Path(__file__).with_name(file).write_text(page(), "utf-8")
