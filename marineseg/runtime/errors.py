"""The ways in which a command ends early through no mistake in its input."""


class Diverged(RuntimeError):
    """The loss stopped being a number. The best model so far is kept."""


class Interrupted(BaseException):
    """A signal stopped training, after a checkpoint was saved."""

    def __init__(
        self, signal_number: int, advice: str = "Run the same command with --resume to go on."
    ) -> None:
        super().__init__(f"Stopped and saved. {advice}")
        self.signal_number = signal_number


class WorkerLost(RuntimeError):
    """Another machine of a training job stopped answering."""

    def __init__(self) -> None:
        super().__init__("A worker was lost. Start all workers again, with --resume.")


class ExportFailed(RuntimeError):
    """An export did not keep the Keras model's result, and was not written."""
