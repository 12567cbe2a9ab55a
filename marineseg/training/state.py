"""Where a training run stands."""

from dataclasses import dataclass, field


@dataclass
class State:
    """All that a checkpoint needs besides the variables."""

    step: int = 0
    seconds: float = 0.0
    waited_seconds: float = 0.0
    # Of the budget, what went before the first step; and the frames that had time to be encoded.
    earlier_seconds: float = 0.0
    encoded_frames: int = 0
    rate_factor: float = 1.0
    # Set once the recipe's has proved too large for the device.
    batch_size: int | None = None
    # The logs of an epoch whose validation is still to be done.
    unvalidated: dict[str, float] | None = None
    finished: bool = False
    history: list[dict[str, float]] = field(default_factory=list)
