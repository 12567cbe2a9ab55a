"""The training loop. It drives Keras callbacks as `model.fit` does."""

import math
import time
from collections.abc import Callable, Sequence

import keras
import tensorflow as tf

from data_tools.sampling.sampler import Sampler
from marineseg.config.recipes import Recipe
from marineseg.runtime.errors import Diverged, Interrupted
from marineseg.runtime.signals import caught_signals
from marineseg.training.feed import Feed
from marineseg.training.lessons import partial_labels
from marineseg.training.optimizers import make_optimizer
from marineseg.training.replicas import Replicas
from marineseg.training.schedule import Schedule
from marineseg.training.state import State
from marineseg.training.step import make_step
from marineseg.training.validation import Validation

# Under a time budget an "epoch" is a period of training between two validations.
PERIOD_SECONDS = 150
MIN_PERIODS = 3
TRAINING_PER_VALIDATION = 10
# However long the earlier stages took, the last one gets this share of the budget.
LEAST_SHARE = 0.25
# Many short epochs are joined into periods too, or validating them would take most of the time.
PERIOD_STEPS = 100
MIN_EPOCH_PERIODS = 10

Callbacks = Sequence[keras.callbacks.Callback]


class Trainer:
    """`callbacks` are the user's, which count on seeing every epoch and each step's own loss."""

    def __init__(
        self,
        network: keras.Model,
        recipe: Recipe,
        sampler: Sampler,
        validation: Validation,
        replicas: Replicas,
        state: State,
        callbacks: Callbacks = (),
        teacher: keras.Model | None = None,
    ) -> None:
        self.network = network
        self.recipe = recipe
        self.validation = validation
        self.replicas = replicas
        self.state = state
        self.optimizer = make_optimizer(recipe, network)
        self._callbacks = callbacks
        self._feed = Feed(sampler, recipe, replicas, state)
        partial = partial_labels(sampler.cache.dataset)
        self._step = make_step(
            network, self.optimizer, recipe, teacher, partial, bool(sampler.guides)
        )
        self._clock: float | None = None
        self._validation_seconds = 0.0
        self._caught: list[int] = []
        self._signal = 0

    @property
    def done(self) -> float:
        """The share of the budget that is spent."""
        if self.recipe.epochs:
            return self.state.step / (self.recipe.epochs * self._feed.steps_per_epoch)
        return self.state.seconds / self._budget_seconds

    @property
    def _budget_seconds(self) -> float:
        whole = 60 * (self.recipe.minutes or math.inf)
        return max(whole - self.state.earlier_seconds, LEAST_SHARE * whole)

    def fit(self, own: Callbacks, on_interrupt: Callable[[], None]) -> None:
        if self.state.finished:
            return
        network, state = self.network, self.state
        network.optimizer, network.stop_training = self.optimizer, False
        steps = self._feed.steps_per_epoch if self.recipe.epochs else None
        hooks = keras.callbacks.CallbackList(
            [*own, *self._callbacks],
            model=network,
            epochs=self.recipe.epochs,
            steps=steps,
            verbose=0,
        )
        schedule = Schedule(self.recipe, self.optimizer, self._callbacks)
        hooks.on_train_begin()
        try:
            with caught_signals() as self._caught:
                while not state.finished and not network.stop_training and not self._signal:
                    hooks.on_epoch_begin(len(state.history))
                    state.unvalidated = state.unvalidated or self._train(schedule, hooks)
                    if not self._signal:
                        self._validate(hooks)
                state.finished |= network.stop_training and not state.unvalidated
                if self._signal or network.stop_training:
                    on_interrupt()
                if self._signal:
                    raise Interrupted(self._signal)
        finally:
            # A traceback would keep its streams until Python exits, where closing never returns.
            self._feed.close()
            hooks.on_train_end(state.history[-1] if state.history else None)

    def _train(
        self, schedule: Schedule, hooks: keras.callbacks.CallbackList
    ) -> dict[str, float] | None:
        """One epoch's logs, or None if a signal cut it short."""
        period_end, steps, pending = self._period_end(), 0, []
        losses: list[float] = []
        while not steps or not self._epoch_is_over(period_end):
            if self._signal:
                return None
            hooks.on_train_batch_begin(steps)
            rate = schedule.set_rate(self.done, self.state)
            pending.append(self._learn())
            # The loss is read a step late, so that a GPU always has a step to work on.
            while len(pending) > bool(steps and not self._callbacks):
                losses.append(self._read(pending))
            self._tick()
            hooks.on_train_batch_end(steps, {"loss": losses[-1], "learning_rate": rate})
            steps += 1
        while pending:
            losses.append(self._read(pending))
        return {"loss": sum(losses) / steps, "learning_rate": rate}

    def _validate(self, hooks: keras.callbacks.CallbackList) -> None:
        state = self.state
        hooks.on_test_begin()
        logs = (state.unvalidated or {}) | self.validation.run(stopped=lambda: bool(self._caught))
        self._validation_seconds = self._tick()
        if self._signal:
            return
        hooks.on_test_end(logs)
        state.unvalidated, state.finished = None, self.done >= 1 or self.network.stop_training
        progress = {"step": state.step, "seconds": state.seconds, "data_wait": state.waited_seconds}
        state.history.append(logs | progress)
        hooks.on_epoch_end(len(state.history) - 1, logs)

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
        if not self.recipe.epochs:
            return self.state.seconds >= period_end
        steps = self._feed.steps_per_epoch
        joined = math.ceil(min(PERIOD_STEPS / steps, self.recipe.epochs / MIN_EPOCH_PERIODS))
        return self.state.step % (steps * (1 if self._callbacks else joined)) == 0 or self.done >= 1

    def _learn(self) -> tf.Tensor:
        while True:
            try:
                loss = self._step(*self._feed.next())
            except tf.errors.ResourceExhaustedError:
                self._feed.halve()
            else:
                self.state.step += 1
                return loss

    def _read(self, pending: list[tf.Tensor]) -> float:
        """Takes out the oldest of the latest steps' losses."""
        step, loss = self.state.step - len(pending), float(pending.pop(0))
        if not math.isfinite(loss):
            raise Diverged(
                f"The loss became {loss} at step {step}, so training stopped. The best "
                "model so far, if any, is kept. Try a lower --set learning_rate."
            )
        return loss

    def _tick(self) -> float:
        """Agrees with the other workers on the seconds since the last tick, and on any signal.

        The clock starts after the first step, so that compiling it costs no budget.
        """
        now = time.perf_counter()
        seconds, signals = self.replicas.gather(
            [now - (self._clock or now), max([0, *self._caught])]
        ).T
        self._clock, self._signal = now, int(signals.max())
        self.state.seconds += float(seconds[0])
        return float(seconds[0])
