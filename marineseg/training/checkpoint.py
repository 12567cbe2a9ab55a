"""The checkpoint: weights, optimizer and position in one file, replaced atomically."""

import json
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any

import keras
import safetensors.numpy

from data_tools import InputError
from data_tools.storage import atomic, flush_to_disk
from marineseg.runs.folder import Run
from marineseg.runtime.startup import log
from marineseg.training.loop import Trainer
from marineseg.training.state import State

LONGEST_UNSAVED_SECONDS = 600


class Checkpoint(keras.callbacks.Callback):
    """Saves at each validation, and during a long epoch."""

    def __init__(self, run: Run, trainer: Trainer) -> None:
        super().__init__()
        self.run = run
        self.trainer = trainer
        self._variables = [*trainer.network.variables, *trainer.optimizer.variables]
        self._saved_at = time.monotonic()

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        if time.monotonic() - self._saved_at > LONGEST_UNSAVED_SECONDS:
            self.save()

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self.save()

    def save(self) -> None:
        values = {
            str(index): variable.numpy()[...] for index, variable in enumerate(self._variables)
        }
        with atomic(self.run.checkpoint_file) as scratch:
            state = {"state": json.dumps(asdict(self.trainer.state))}
            try:
                safetensors.numpy.save_file(values, scratch, metadata=state)
            except safetensors.SafetensorError as error:
                raise OSError(f"{self.run.checkpoint_file} could not be written: {error}") from None
            flush_to_disk(scratch)
        self.run.write_history(self.trainer.state.history)
        self._saved_at = time.monotonic()

    def restore(self) -> None:
        """The variables. `stored_state` gives the rest."""
        if not self.run.checkpoint_file.exists():
            return
        with _opened(self.run) as stored:
            for index, variable in self._places(len(stored.keys())):
                variable.assign(stored.get_tensor(str(index)).reshape(variable.shape))
        log.info("Resuming at step %d", self.trainer.state.step)

    def _places(self, count: int) -> Iterable[tuple[int, keras.Variable]]:
        """In float16 alone, the loss scaler's variables lie between the network's and the rest."""
        if count == len(self._variables):
            return enumerate(self._variables)
        optimizer = self.trainer.optimizer
        last = getattr(optimizer, "inner_optimizer", optimizer).variables
        return [*enumerate(self.trainer.network.variables), *enumerate(last, count - len(last))]


def stored_state(run: Run) -> State | None:
    if not run.checkpoint_file.exists():
        return None
    with _opened(run) as stored:
        return State(**json.loads(stored.metadata()["state"]))


@contextmanager
def _opened(run: Run) -> Iterator[Any]:
    try:
        with safetensors.safe_open(file := run.checkpoint_file, "np") as stored:
            yield stored
    except safetensors.SafetensorError as error:
        raise InputError(f"{file} is damaged ({error}). Go on with --init instead.") from None
