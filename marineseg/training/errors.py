"""The two ways in which training ends early."""


class Diverged(RuntimeError):
    """The loss stopped being a number."""


class Interrupted(BaseException):
    """A signal stopped training, after a checkpoint was saved."""

    def __init__(self, signal_number: int) -> None:
        super().__init__("Stopped and saved. Run the same command with --resume to go on.")
        self.signal_number = signal_number
