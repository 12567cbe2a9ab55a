"""What travels with a trained model in every format: all that is needed to use it."""

import json
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from data_tools import InputError
from data_tools.classes import Colour
from marineseg.recipes import Side, SizeSetting

FORMAT_VERSION = 1
# For confirmation, "nearby" is a square of this many cells, of this many pixels each way.
CONFIRMATION_CELLS, CONFIRMATION_CELL = 5, 8
RULED_OUT = 20.0


class Card(BaseModel):
    """`size` is the working size that frames are fitted into, and `tile` its largest piece.

    `confirmation` is the probability that an object must reach somewhere in order to be kept.
    """

    model_config = ConfigDict(frozen=True)

    format_version: int = FORMAT_VERSION
    model: str
    own_model: bool = False
    classes: tuple[str, ...]
    colours: tuple[Colour, ...]
    channels: Literal[1, 3]
    bits: Literal[8, 16]
    size: SizeSetting
    tile: Side
    confirmation: float = 0.0
    simulated: bool
    seed: int
    data_fingerprint: str

    @classmethod
    def parse(cls, content: str | bytes, origin: Path) -> Self:
        check_format(content, origin)
        try:
            return cls.model_validate_json(content)
        except ValidationError as error:
            raise _damaged(origin, error) from None


def check_format(content: str | bytes, origin: Path) -> None:
    """Refuses a JSON document whose `format_version` is newer than this release."""
    try:
        version = int(json.loads(content)["format_version"])
    except (ValueError, KeyError, TypeError) as error:
        raise _damaged(origin, error) from None
    if version > FORMAT_VERSION:
        raise InputError(
            f"{origin} has format version {version}, and this marineseg reads up to "
            f"{FORMAT_VERSION}. Upgrade marineseg."
        )


def _damaged(origin: Path, error: Exception) -> InputError:
    return InputError(f"{origin} is damaged, or marineseg did not write it: {error}")
