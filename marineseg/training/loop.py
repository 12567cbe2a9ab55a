"""The training loop. It drives Keras callbacks as `model.fit` does."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import keras

from data_tools.sampling.pipeline import training_batches
from data_tools.sampling.sampler import Sampler
from marineseg.config.recipes import Recipe
from marineseg.runtime.errors import Diverged, Interrupted
from marineseg.runtime.signals import caught_signals
from marineseg.training.losses import partial_labels
from marineseg.training.optimizers import learning_rate, make_optimizer
from marineseg.training.replicas import Replicas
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

# Each local device's stream of images and masks.
Shares = dict[int, Iterator[tuple]]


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
    finished: bool = False
    history: list[dict[str, float]] = field(default_factory=list)


class Trainer:
    def __init__(
        self,
        network: keras.Model,
        recipe: Recipe,
        sampler: Sampler,
        validation: Validation,
        replicas: Replicas,
        join_epochs: bool,
        teacher: keras.Model | None = None,
    ) -> None:
        self.network = network
        self.recipe = recipe
        self.sampler = sampler
        self.validation = validation
        self.replicas = replicas
        self.optimizer = make_optimizer(recipe, network)
        self.steps_per_epoch = math.ceil(len(sampler.cache) / sampler.batch_size)
        joined = min(PERIOD_STEPS / self.steps_per_epoch, (recipe.epochs or 1) / MIN_EPOCH_PERIODS)
        self._period_steps = self.steps_per_epoch * (math.ceil(joined) if join_epochs else 1)
        self.state = State()
        partial = partial_labels(sampler.cache.dataset)
        self._step = make_step(
            network, self.optimizer, recipe, teacher, partial, bool(sampler.guides)
        )
        self._clock: float | None = None
        self._last_rate: float | None = None
        self._validation_seconds = 0.0
        self._caught: list[int] = []
        self._signal = 0

    @property
    def done(self) -> float:
        """The share of the budget that is spent."""
        if self.recipe.epochs:
            return self.state.step / (self.recipe.epochs * self.steps_per_epoch)
        return self.state.seconds / self._budget_seconds

    @property
    def _budget_seconds(self) -> float:
        whole = 60 * (self.recipe.minutes or math.inf)
        return max(whole - self.state.earlier_seconds, LEAST_SHARE * whole)

    @property
    def _rate(self) -> float:
        return float(self.optimizer.learning_rate.numpy())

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
        shares = {
            device: iter(training_batches(self.sampler, state.step, (device, self.replicas.size)))
            for device in self.replicas.local
        }
        hooks.on_train_begin()
        try:
            with caught_signals() as self._caught:
                while not state.finished and not network.stop_training and not self._signal:
                    self._epoch(shares, hooks)
                state.finished |= network.stop_training
                if self._signal or network.stop_training:
                    on_interrupt()
                if self._signal:
                    raise Interrupted(self._signal)
        finally:
            # A traceback would keep them until Python exits, where closing them never returns.
            shares.clear()
            hooks.on_train_end(state.history[-1] if state.history else None)

    def _epoch(self, shares: Shares, hooks: keras.callbacks.CallbackList) -> None:
        state, epoch = self.state, len(self.state.history)
        losses: list[float] = []
        period_end = self._period_end()
        hooks.on_epoch_begin(epoch)
        while not losses or not self._epoch_is_over(period_end):
            if self._signal:
                return
            hooks.on_train_batch_begin(len(losses))
            rate = self._set_rate()
            losses.append(self._learn(shares))
            hooks.on_train_batch_end(len(losses) - 1, {"loss": losses[-1], "learning_rate": rate})
        logs = {"loss": sum(losses) / len(losses), "learning_rate": rate}
        hooks.on_test_begin()
        logs |= self.validation.run()
        hooks.on_test_end(logs)
        self._validation_seconds = self._tick()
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
            self.state.rate_factor *= self._rate / self._last_rate
        self.optimizer.learning_rate = self.state.rate_factor * learning_rate(
            self.recipe, self.done
        )
        self._last_rate = self._rate
        return self._last_rate

    def _learn(self, shares: Shares) -> float:
        started = time.perf_counter()
        batch = self.replicas.distribute(lambda device: next(shares[device]))
        self.state.waited_seconds += time.perf_counter() - started
        loss = float(self._step(*batch))
        if not math.isfinite(loss):
            raise Diverged(
                f"The loss became {loss} at step {self.state.step}, so training stopped. The best "
                "model so far, if any, is kept. Try a lower --set learning_rate."
            )
        self.state.step += 1
        self._tick()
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
