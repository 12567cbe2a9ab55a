"""What travels with a trained model in every format: all that is needed to use it."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from blocks_tf import padded_side
from data_tools import InputError
from data_tools.classes import Colour
from data_tools.images import fit_within
from marineseg.config.recipes import Share, Side, SizeSetting
from marineseg.metrics.roles import Role, Roles, class_roles, stated_roles

FORMAT_VERSION = 2


class Card(BaseModel):
    """`size` is the working size that frames are fitted into, and `tile` its largest piece.
    With `stretch`, a frame of a somewhat different shape fills it, and is not padded.

    `roles` holds those that the class names alone would not give. A small object is listed only
    if its confidence reaches `object_threshold`, and a frame with more than `usual_doubt` is
    unfamiliar. `learnt` has a key for each frame that the model or an ancestor trained on, in an
    export. A fixed-shape export takes only frames of `frame_size`.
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
    stretch: bool = False
    roles: dict[str, Role] = {}
    object_threshold: Share = 0.0
    frame_size: SizeSetting | None = None
    usual_doubt: float | None = None
    simulated: bool
    seed: int
    data_fingerprint: str
    learnt: tuple[int, ...] | None = None

    @property
    def class_roles(self) -> Roles:
        return class_roles(self.classes, self.roles)

    def fitted(self, frame: tuple[int, ...]) -> tuple[int, int]:
        """The size at which the network sees a frame of this shape."""
        return fit_within((frame[0], frame[1]), self.size, self.stretch)

    def extent(self, logits: tuple[int, ...]) -> tuple[int, int]:
        """The size that logits of this size cover: the canvas, or the canvas as encoders pad it."""
        rows, columns = self.size
        return (
            self.size if tuple(logits) == self.size else (padded_side(rows), padded_side(columns))
        )

    def adjusted(self, roles: Mapping[str, str] | None, object_threshold: float | None) -> Self:
        """With what a user gives in place of what was stored."""
        threshold = self.object_threshold if object_threshold is None else object_threshold
        if not 0 <= threshold <= 1:
            raise InputError(f"The object threshold is {threshold}. Give a number from 0 to 1.")
        decided = self.roles | stated_roles(self.classes, roles)
        return self.model_copy(update={"roles": decided, "object_threshold": threshold})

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
