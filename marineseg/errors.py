"""The ways in which a command ends early through no mistake in its input."""


class Diverged(RuntimeError):
    """The loss stopped being a number."""


class Interrupted(BaseException):
    """A signal stopped training, after a checkpoint was saved."""

    def __init__(self, signal_number: int) -> None:
        super().__init__("Stopped and saved. Run the same command with --resume to go on.")
        self.signal_number = signal_number


class ExportFailed(RuntimeError):
    """An export did not keep the Keras model's result, and was not written."""
