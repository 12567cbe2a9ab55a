"""What training does about its device, with a GPU and its faults emulated."""

import shutil
import signal
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf

import marineseg
from marineseg.cli import app
from marineseg.config.recipes import Recipe
from marineseg.engines.tensorflow_engines import KerasEngine
from marineseg.runtime.startup import warn_of_idle_gpu
from marineseg.training import api, job, loop, plan
from marineseg.training.advice import advice_to_go_on, command_to_go_on
from marineseg.training.schedule import Schedule, learning_rate
from marineseg.training.state import State
from tests.support import checkpoint, save, scene, train_tiny


def planned(recipe=None, **settings):
    request = plan.Request("cgsegnet", "data", None, recipe, 0, False, None, settings)
    return plan.plan_new(request).config.recipe


def test_a_gpu_gets_whole_infrared_frames_unless_the_user_or_the_paper_decides(monkeypatch):
    for seed in range(5):
        for folder, pixels in zip(("images", "masks"), scene(seed, (512, 640)), strict=True):
            save(Path("data", folder, f"{seed}.png"), pixels)
    Path("data/classes.txt").write_text("obstacle\nwater\nsky")
    on_cpu, paper = planned(size="512x640"), planned("paper")
    monkeypatch.setattr(plan, "has_usable_gpu", lambda: True)
    on_gpu = planned(size="512x640")
    assert (on_cpu.crop, on_cpu.batch_size) == ((512, 64), 4)
    assert (on_gpu.crop, on_gpu.batch_size) == ((512, 640), 6)
    assert on_gpu.learning_rate == 2 * on_cpu.learning_rate
    assert planned(size="512x640", step_pixels=2**17).crop == on_cpu.crop
    assert planned("paper") == paper


def test_a_card_that_tensorflow_cannot_use_is_named_unless_it_is_hidden(monkeypatch, caplog):
    monkeypatch.setattr(shutil, "which", lambda name: name)
    monkeypatch.setattr("marineseg.runtime.startup.has_gpu", lambda: False)
    for visible, is_named in (("", False), ("0", True)):
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
        warn_of_idle_gpu()
        assert ("can use no GPU" in caplog.text) == is_named


def test_scores_use_no_tf32_and_leave_it_as_it_was():
    is_on = tf.config.experimental.tensor_float_32_execution_enabled

    class Probe:
        card = None

        def function(self, frames):
            return {"mask": is_on(), "probabilities": frames}

    assert is_on() and not KerasEngine(Probe()).run(0)[0] and is_on()


def test_a_run_outlasts_a_lack_of_memory_and_a_change_of_precision(harbour, monkeypatch, caplog):
    make_step, batches, settings = loop.make_step, [], {"batch_size": 8, "epochs": 3}

    def cramped(*arguments):
        step = make_step(*arguments)

        def limited(images, masks):
            batches.append(len(images))
            if len(images) > 4 and len(batches) > 1:
                raise tf.errors.ResourceExhaustedError(None, None, "OOM")
            if len(batches) == 5:
                signal.raise_signal(signal.SIGTERM)
            return step(images, masks)

        return limited

    monkeypatch.setattr(loop, "make_step", cramped)
    monkeypatch.setattr(job, "_finish", lambda *_: None)
    caplog.set_level("INFO", "marineseg")
    with pytest.raises(marineseg.Interrupted):
        train_tiny(harbour, "run", "unet", precision="mixed_float16", size=32, **settings)
    assert "going on with 4" in caplog.text and "in mixed_float16, with XLA off" in caplog.text
    stored, seen = checkpoint("run"), []
    look = keras.callbacks.LambdaCallback()
    look.on_train_begin = lambda _: seen.extend(map(np.array, look.model.optimizer.variables))
    run = marineseg.train(out="run", resume=True, precision="mixed_bfloat16", callbacks=[look])
    assert "in mixed_bfloat16" in caplog.text and batches == [8, 8] + [4] * 10
    assert all(map(np.allclose, seen, stored[-len(seen) :])) and np.any(seen[-1])
    assert [point["step"] for point in run.history] == [4, 8, 12]


def test_a_rate_that_a_callback_sets_is_used_and_scales_what_follows():
    optimizer, recipe, state = keras.optimizers.SGD(0.003), Recipe(), State()
    schedule = Schedule(recipe, optimizer, [keras.callbacks.Callback()])
    for done in (0, 0.01, 0.5):
        optimizer.learning_rate = rate = 1e-4 + done
        assert schedule.set_rate(done, state) == pytest.approx(rate)
    scaled = rate * learning_rate(recipe, 0.75) / learning_rate(recipe, 0.5)
    assert schedule.set_rate(0.75, state) == pytest.approx(scaled)


def test_a_run_that_is_still_learning_gives_a_command_that_goes_on(run, monkeypatch):
    copy, plans = marineseg.Run(Path(shutil.copytree(run, "my run"))), []
    copy.write_history([{"val_score": score} for score in (0.5, 0.9, 0.901)])
    assert advice_to_go_on(copy) is None
    copy.write_history([{"val_score": score} for score in (0.5, 0.8, 0.85)])
    assert "by 5.0 points. To go on:\n  marineseg train --init 'my run'" in advice_to_go_on(copy)

    def stop(found, _):
        plans.append(found)
        raise InterruptedError

    monkeypatch.setattr(api, "_describe", stop)
    with pytest.raises(InterruptedError):
        app(command_to_go_on(copy)[1:], standalone_mode=False)
    old, new = run.config.recipe, plans[0].config.recipe
    assert (new.epochs, new.learning_rate, new.size) == (50, old.learning_rate, old.size)
    assert [frame.name for frame in plans[0].split["val"]] == run.split_names["val"]
