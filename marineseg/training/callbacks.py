"""The Keras callbacks of every run: the best model, TensorBoard and the progress bar."""

from typing import Any

import keras
import tensorflow as tf
from tqdm import tqdm

from marineseg.models.keras_file import save_network
from marineseg.runs.folder import Run, validation_score
from marineseg.runtime.startup import log
from marineseg.training.loop import Trainer
from marineseg.training.progress import Stage

STEPS_PER_POINT = 10


class KeepBest(keras.callbacks.Callback):
    """Saves model.keras whenever the validation score is at its best."""

    def __init__(self, run: Run, trainer: Trainer) -> None:
        super().__init__()
        self.run = run
        self.trainer = trainer

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if logs["val_score"] >= max(map(validation_score, self.trainer.state.history)):
            save_network(self.trainer.network, self.run.model_file)


class TensorBoard(keras.callbacks.Callback):
    """Writes the loss and rate as training goes, and scores and pictures at each validation."""

    def __init__(self, run: Run, trainer: Trainer) -> None:
        super().__init__()
        self.trainer = trainer
        folder = run.tensorboard / "simulated" if run.config.simulated else run.tensorboard
        self._writer = tf.summary.create_file_writer(str(folder), flush_millis=10_000)

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        if self.trainer.state.step % STEPS_PER_POINT == 1:
            with self._writer.as_default(self.trainer.state.step):
                for name, value in logs.items():
                    tf.summary.scalar(name, value)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        with self._writer.as_default(self.trainer.state.step):
            for name, value in logs.items():
                tf.summary.scalar(name if name.startswith("val_") else f"epoch/{name}", value)
            for index, picture in enumerate(self.trainer.validation.pictures):
                tf.summary.image(f"image, truth, prediction, error/{index}", picture[None])
        self._writer.flush()

    def on_train_end(self, logs: Any = None) -> None:
        self._writer.close()


class ProgressBar(keras.callbacks.Callback):
    """A bar with the time left, and one line for each validation."""

    def __init__(self, trainer: Trainer, stage: Stage) -> None:
        super().__init__()
        self.trainer = trainer
        self.stage = stage

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        text = f"{self._time_left()} left, step {self.trainer.state.step}, loss {logs['loss']:.3f}"
        self.stage.show(self.trainer.done, text)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self.stage.bar.clear()
        measure = "mean IoU" if logs.get("val_miou") == logs["val_score"] else "score"
        log.info(
            self.stage.named("step %d: loss %.3f, validation %s %.2f%%, %s left"),
            *(self.trainer.state.step, logs["loss"], measure, 100 * logs["val_score"]),
            self._time_left(),
        )

    def on_train_end(self, logs: Any = None) -> None:
        self.stage.bar.clear()

    def _time_left(self) -> str:
        done, seconds = self.trainer.done, self.trainer.state.seconds
        return tqdm.format_interval(seconds * max(1 / done - 1, 0)) if done else "?"
