"""How far the free water reaches in each column."""

import numpy as np

from data_tools.classes import IGNORE
from data_tools.images import among
from marineseg.metrics.roles import Roles


def water_edge(mask: np.ndarray, roles: Roles) -> np.ndarray:
    """The row just below the lowest pixel that is not water, the own boat or ignored."""
    is_blocked = ~among(mask, [*roles.ids("water", "self"), IGNORE])
    rows = np.arange(1, len(mask) + 1, dtype=np.min_scalar_type(len(mask)))
    return (is_blocked * rows[:, None]).max(axis=0).astype(int)
