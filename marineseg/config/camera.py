"""What `--camera` says of a camera: its field of view, and what to ignore in its frames."""

import math
from pathlib import Path
from typing import Annotated, Self

import cv2
import numpy as np
import yaml
from pydantic import Field, ValidationError

from data_tools import InputError
from data_tools.classes import IGNORE
from data_tools.files import PathLike
from marineseg.config.recipes import Settings

Coordinate = Annotated[float, Field(ge=-(2**15), le=2**15)]
Polygon = Annotated[tuple[tuple[Coordinate, Coordinate], ...], Field(min_length=3)]
EXAMPLE = "field_of_view: 90\n  ignore: [[[700, 1080], [960, 850], [1220, 1080]]]"


class Camera(Settings):
    """A camera with an ordinary, rectilinear lens.

    Attributes:
        field_of_view: From the left edge to the right, in degrees. Objects then have a `bearing`.
        ignore: Polygons of x, y pixels, such as the boat's own bow, in which nothing is listed.

    >>> marineseg.Camera(field_of_view=90).bearing(x=1920, width=1920)
    45.0
    """

    field_of_view: Annotated[float, Field(gt=0, lt=180)] | None = None
    ignore: tuple[Polygon, ...] = ()

    @classmethod
    def read(cls, file: PathLike) -> Self:
        try:
            return cls.model_validate(yaml.safe_load(Path(file).read_bytes()))
        except ValidationError as error:
            first = error.errors()[0]
            cause = ": ".join([*map(str, first["loc"][:1]), first["msg"]])
        except (OSError, yaml.YAMLError) as error:
            cause = str(error)
        raise InputError(f"{file} is no camera file ({cause}). Give YAML or JSON:\n  {EXAMPLE}")

    def bearing(self, x: float, width: int) -> float:
        """In degrees to the right of the camera's axis."""
        half = math.tan(math.radians(self.field_of_view or 0) / 2)
        return round(math.degrees(math.atan((2 * x / width - 1) * half)), 2)

    def seen(self, mask: np.ndarray) -> np.ndarray:
        """The mask, less what is ignored."""
        kept = mask.copy() if self.ignore else mask
        # One at a time, or the overlap of two would be left out.
        for polygon in self.ignore:
            cv2.fillPoly(kept, [np.round(polygon).astype(np.int32)], (IGNORE,))
        return kept
