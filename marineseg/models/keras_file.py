"""Writes and opens a network's `.keras` file."""

import json
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from data_tools import InputError
from data_tools.storage import atomic, flush_to_disk
from marineseg.models.registry import register_layers
from marineseg.runs.card import FORMAT_VERSION, check_format
from marineseg.runtime.startup import start_keras

if TYPE_CHECKING:
    import keras

# Keras passes over this member of its archive. A file without it is of version 1.
VERSION_MEMBER = "marineseg.json"


def _archive(path: str | os.PathLike[str]) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(path)
    except zipfile.BadZipFile:
        raise InputError(f"{path} is cut off or is not a Keras model. Copy it again.") from None


def checksums(path: Path) -> list[int]:
    """Those that the archive stores, which tell its content without reading it."""
    with _archive(path) as archive:
        return [member.CRC for member in archive.infolist()]


def load_network(path: str | os.PathLike[str]) -> "keras.Model":
    """Opens a `.keras` file in safe mode, so that no code in it runs.

    It uses your own Keras backend. The network maps standardised frames to logits.

    >>> marineseg.load_network("runs/first/model.keras").output_shape
    (None, None, None, 3)
    """
    with _archive(path) as archive:
        if VERSION_MEMBER in archive.namelist():
            check_format(archive.read(VERSION_MEMBER), Path(path))
    start_keras()
    import keras

    register_layers()
    try:
        return keras.saving.load_model(path, compile=False, safe_mode=True)
    except (TypeError, ValueError, KeyError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{path} cannot be opened: {first_sentence(error)}. If it is damaged, "
            "copy it again. If it has layers of your own, import them first, or use the run's "
            "saved_model. Lambda layers are never opened."
        ) from error


def first_sentence(error: object) -> str:
    """Keras's errors go on to print the whole model."""
    return str(error).partition(". ")[0][:200]


def save_network(network: "keras.Model", path: Path) -> None:
    with atomic(path) as scratch, _portable(network):
        network.save(scratch)
        with zipfile.ZipFile(scratch, "a") as archive:
            archive.writestr(VERSION_MEMBER, json.dumps({"format_version": FORMAT_VERSION}))
        flush_to_disk(scratch)


def all_layers(owner: "keras.layers.Layer") -> list["keras.layers.Layer"]:
    """Those of a model, with every layer that they hold in turn, in attributes or in lists."""
    import keras

    held = (x for one in vars(owner).values() for x in (one if isinstance(one, list) else [one]))
    layers = dict.fromkeys(x for x in held if isinstance(x, keras.layers.Layer))
    return [inner for layer in layers for inner in (layer, *all_layers(layer))]


@contextmanager
def _portable(network: "keras.Model") -> Iterator[None]:
    """In float32, for one device and with no optimizer: small, and fit for any backend."""
    layers = all_layers(network)
    changes = [
        (network, "optimizer", None),
        *((layer, "dtype_policy", "float32") for layer in layers),
        *((layer, "synchronized", False) for layer in layers if hasattr(layer, "synchronized")),
    ]
    before = [(owner, name, getattr(owner, name, None)) for owner, name, _ in changes]
    for change in changes:
        setattr(*change)
    try:
        yield
    finally:
        for change in before:
            setattr(*change)
