"""The training loop. It drives Keras callbacks as `model.fit` does."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import keras
import tensorflow as tf

from data_tools.pipeline import training_batches
from data_tools.sampler import Sampler
from marineseg.errors import Diverged, Interrupted
from marineseg.recipes import Recipe
from marineseg.runtime import has_gpu
from marineseg.signals import caught_signals
from marineseg.training import hardware
from marineseg.training.kernels import with_fused_kernels
from marineseg.training.losses import distillation_loss, segmentation_loss
from marineseg.training.optimizers import learning_rate, make_optimizer
from marineseg.training.validation import Validation

# Under a time budget an "epoch" is a period of training between two validations.
PERIOD_SECONDS = 150
MIN_PERIODS = 3
TRAINING_PER_VALIDATION = 10
# Many short epochs are joined into periods too, or validating them would take most of the time.
PERIOD_STEPS = 100
MIN_EPOCH_PERIODS = 10


@dataclass
class State:
    """All that a checkpoint needs besides the variables."""

    step: int = 0
    seconds: float = 0.0
    waited_seconds: float = 0.0
    rate_factor: float = 1.0
    finished: bool = False
    history: list[dict[str, float]] = field(default_factory=list)


def make_step(
    network: keras.Model,
    optimizer: keras.optimizers.Optimizer,
    recipe: Recipe,
    teacher: keras.Model | None = None,
) -> Callable[[tf.Tensor, tf.Tensor], tf.Tensor]:
    """A compiled function that learns from one batch and returns its loss."""
    xla = hardware.uses_xla(recipe)
    forward = network if xla or has_gpu() else with_fused_kernels(network)
    variables = network.trainable_variables

    def step(images: tf.Tensor, masks: tf.Tensor) -> tf.Tensor:
        taught = teacher(images, training=False) if teacher else None
        with tf.GradientTape() as tape:
            logits = forward(images, training=True)
            loss = segmentation_loss(masks, logits, recipe)
            if teacher:
                loss += recipe.distillation * distillation_loss(taught, logits)
            scaled = optimizer.scale_loss(loss)
        optimizer.apply(tape.gradient(scaled, variables), variables)
        return loss

    return tf.function(step, autograph=False, jit_compile=xla)


class Trainer:
    def __init__(
        self,
        network: keras.Model,
        recipe: Recipe,
        sampler: Sampler,
        validation: Validation,
        join_epochs: bool,
        teacher: keras.Model | None = None,
    ) -> None:
        self.network = network
        self.recipe = recipe
        self.sampler = sampler
        self.validation = validation
        self.optimizer = make_optimizer(recipe, network)
        self.steps_per_epoch = math.ceil(len(sampler.cache) / sampler.batch_size)
        joined = min(PERIOD_STEPS / self.steps_per_epoch, (recipe.epochs or 1) / MIN_EPOCH_PERIODS)
        self._period_steps = self.steps_per_epoch * (math.ceil(joined) if join_epochs else 1)
        self.state = State()
        self._step = make_step(network, self.optimizer, recipe, teacher)
        self._clock: float | None = None
        self._last_rate: float | None = None
        self._validation_seconds = 0.0

    @property
    def done(self) -> float:
        """The share of the budget that is spent."""
        if self.recipe.epochs:
            return self.state.step / (self.recipe.epochs * self.steps_per_epoch)
        return self.state.seconds / self._budget_seconds

    @property
    def _budget_seconds(self) -> float:
        return 60 * (self.recipe.minutes or math.inf)

    def fit(
        self, callbacks: Sequence[keras.callbacks.Callback], on_interrupt: Callable[[], None]
    ) -> None:
        if self.state.finished:
            return
        network, state = self.network, self.state
        network.optimizer, network.stop_training = self.optimizer, False
        steps = self.steps_per_epoch if self.recipe.epochs else None
        hooks = keras.callbacks.CallbackList(
            callbacks, model=network, epochs=self.recipe.epochs, steps=steps, verbose=0
        )
        batches = iter(training_batches(self.sampler, state.step))
        hooks.on_train_begin()
        try:
            with caught_signals() as signals:
                while not state.finished and not network.stop_training and not signals:
                    self._epoch(batches, hooks, signals)
                state.finished |= network.stop_training
                if signals or network.stop_training:
                    on_interrupt()
                if signals:
                    raise Interrupted(signals[0])
        finally:
            hooks.on_train_end(state.history[-1] if state.history else None)

    def _epoch(
        self, batches: Iterator[tuple], hooks: keras.callbacks.CallbackList, signals: list[int]
    ) -> None:
        state, epoch = self.state, len(self.state.history)
        losses: list[float] = []
        period_end = self._period_end()
        hooks.on_epoch_begin(epoch)
        while not losses or not self._epoch_is_over(period_end):
            if signals:
                return
            hooks.on_train_batch_begin(len(losses))
            rate = self._set_rate()
            losses.append(self._learn(batches))
            hooks.on_train_batch_end(len(losses) - 1, {"loss": losses[-1], "learning_rate": rate})
        logs = {"loss": sum(losses) / len(losses), "learning_rate": rate}
        started = time.perf_counter()
        hooks.on_test_begin()
        logs |= self.validation.run()
        hooks.on_test_end(logs)
        self._validation_seconds = time.perf_counter() - started
        self._tick()
        state.finished = self.done >= 1 or self.network.stop_training
        progress = {"step": state.step, "seconds": state.seconds, "data_wait": state.waited_seconds}
        state.history.append(logs | progress)
        hooks.on_epoch_end(epoch, logs)

    def _period_end(self) -> float:
        period = min(PERIOD_SECONDS, self._budget_seconds / MIN_PERIODS)
        # The first validation is slowed by its tracing, and says little about later ones.
        if len(self.state.history) > 1:
            period = max(period, TRAINING_PER_VALIDATION * self._validation_seconds)
        end = self.state.seconds + period
        return end if end + period / 2 < self._budget_seconds else self._budget_seconds

    def _epoch_is_over(self, period_end: float) -> bool:
        if self.network.stop_training:
            return True
        if self.recipe.epochs:
            return self.state.step % self._period_steps == 0 or self.done >= 1
        return self.state.seconds >= period_end

    def _set_rate(self) -> float:
        """Follows the schedule, scaled by whatever change a callback has made to the rate."""
        if self._last_rate:
            self.state.rate_factor *= float(self.optimizer.learning_rate) / self._last_rate
        self.optimizer.learning_rate = self.state.rate_factor * learning_rate(
            self.recipe, self.done
        )
        self._last_rate = float(self.optimizer.learning_rate)
        return self._last_rate

    def _learn(self, batches: Iterator[tuple]) -> float:
        started = time.perf_counter()
        images, masks = next(batches)
        self.state.waited_seconds += time.perf_counter() - started
        loss = float(self._step(images, masks))
        if not math.isfinite(loss):
            raise Diverged(
                f"The loss became {loss} at step {self.state.step}, so training stopped. The best "
                "model so far, if any, is kept. Try a lower --set learning_rate."
            )
        self.state.step += 1
        self._tick()
        return loss

    def _tick(self) -> None:
        """The clock starts after the first step, so that compiling it costs no budget."""
        now = time.perf_counter()
        self.state.seconds += now - (self._clock or now)
        self._clock = now
