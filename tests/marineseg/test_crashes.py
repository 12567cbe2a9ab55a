"""Kills, signals, a full disk and a second process lose nothing."""

import resource
import shutil
import signal
from pathlib import Path

import keras
import pytest

import marineseg
from benchmarks.crashes import same_weights
from marineseg.runs.folder import Run
from tests.support import python, read_until, start, train_command, train_tiny

pytestmark = pytest.mark.xdist_group("crashes")

# It has dropout, whose random state must come back too.
SETTINGS = {"model": "deeplabv3plus", "epochs": 10, "learning_rate": 0.01}
KILLED_IN_A_SAVE = """
import os, signal, sys
from marineseg.cli import main
fsync, name = os.fsync, sys.argv.pop(1)
saves = []
def doomed(number):
    saves.append(os.path.basename(os.readlink(f"/proc/self/fd/{number}")))
    if saves.count(name) == 2:
        os.kill(os.getpid(), signal.SIGKILL)
    fsync(number)
os.fsync = doomed
main()
"""


@pytest.fixture(scope="module")
def whole(harbour, tmp_path_factory):
    return train_tiny(harbour, tmp_path_factory.mktemp("whole") / "run", **SETTINGS)


def assert_resumes_to(whole, harbour):
    run = train_tiny(harbour, "run", resume=True, **SETTINGS)
    assert same_weights(run.path, whole.path) and run.metrics == whole.metrics
    assert run.is_finished and not list(run.path.rglob(".partial*"))


@pytest.mark.parametrize("name", ["model.keras", "state.safetensors"])
def test_sigkill_just_before_a_second_save_is_renamed(name, harbour, whole):
    killed = python("-c", KILLED_IN_A_SAVE, name, *train_command(harbour, "run", **SETTINGS)[2:])
    assert killed.returncode == -signal.SIGKILL and list(Path("run").rglob(f".partial*/{name}"))
    assert_resumes_to(whole, harbour)


def test_a_long_epoch_is_saved_on_the_way(harbour, whole, monkeypatch):
    monkeypatch.setattr("marineseg.training.checkpoint.LONGEST_UNSAVED_SECONDS", 0)
    crash = keras.callbacks.LambdaCallback(on_train_batch_end=lambda batch, logs: 1 / (3 - batch))
    with pytest.raises(ZeroDivisionError):
        train_tiny(harbour, "run", callbacks=[crash], **SETTINGS)
    assert Run.open("run").checkpoint_file.exists() and not Run.open("run").history
    monkeypatch.setattr("marineseg.training.checkpoint.LONGEST_UNSAVED_SECONDS", 600)
    assert_resumes_to(whole, harbour)


def test_a_run_killed_just_after_its_first_file(harbour, whole):
    Path("run/.partial-left").mkdir(parents=True)
    Run(Path("run")).write_config(whole.config)
    assert_resumes_to(whole, harbour)


def test_a_run_without_its_checkpoint_is_not_begun_again(whole):
    shutil.copytree(whole, "run", ignore=shutil.ignore_patterns("checkpoint"))
    assert Run.open("run").is_finished
    with pytest.raises(marineseg.InputError, match="lost its checkpoint"):
        marineseg.train(out="run", resume=True)


def test_a_second_process_is_turned_away_and_ctrl_c_saves_first(harbour, whole):
    with start(*train_command(harbour, "run", **SETTINGS)) as first:
        read_until(first, "validation mean IoU")
        first.send_signal(signal.SIGSTOP)
        try:
            with pytest.raises(marineseg.InputError, match="Another process"):
                train_tiny(harbour, "run", resume=True, **SETTINGS)
        finally:
            first.send_signal(signal.SIGINT)
            first.send_signal(signal.SIGCONT)
        assert "Stopped and saved" in first.communicate()[0]
    assert first.returncode == 128 + signal.SIGINT
    assert_resumes_to(whole, harbour)


def test_a_disk_that_fills_keeps_the_last_checkpoint(harbour, whole):
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)

    def fill(epoch, logs):
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, usual[1]))

    try:
        with pytest.raises(OSError, match="too large"):
            callbacks = [keras.callbacks.LambdaCallback(on_epoch_end=fill)]
            train_tiny(harbour, "run", callbacks=callbacks, **SETTINGS)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert len(Run.open("run").history) == 1
    assert_resumes_to(whole, harbour)


def test_an_uncaught_error_in_training_lets_python_exit(harbour):
    script = (
        "import sys, keras; from tests.support import train_tiny\n"
        "broken = keras.callbacks.LambdaCallback(on_train_batch_begin=lambda _, logs: 1 / 0)\n"
        "train_tiny(sys.argv[1], 'run', 'ca2hrnet-lite', callbacks=[broken])"
    )
    process = start("-c", script, harbour)
    try:
        assert "ZeroDivisionError" in process.communicate(timeout=240)[0]
    finally:
        process.kill()
