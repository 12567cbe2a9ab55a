"""Starts the large libraries quietly and without telemetry, and leaves the process as it was."""

import io
import logging
import os
import random
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from data_tools import InputError

log = logging.getLogger("marineseg")
QUIET_TENSORFLOW = {"TF_CPP_MIN_LOG_LEVEL": "3"}


@contextmanager
def muted() -> Iterator[None]:
    """Holds back all that native code prints, and shows it only if the block fails."""
    with tempfile.TemporaryFile() as held:
        streams = {number: os.dup(number) for number in (1, 2)}

        def redirect(targets: dict[int, int]) -> None:
            sys.stdout.flush()
            sys.stderr.flush()
            for number, target in targets.items():
                os.dup2(target, number)

        redirect(dict.fromkeys(streams, held.fileno()))
        try:
            yield
        except Exception:
            held.seek(0)
            os.write(streams[2], held.read())
            raise
        finally:
            redirect(streams)
            for copy in streams.values():
                os.close(copy)


@contextmanager
def _holding(mapping: Any, **entries: Any) -> Iterator[None]:
    before = {key: mapping[key] for key in entries if key in mapping}
    mapping.update(entries)
    try:
        yield
    finally:
        for key in entries:
            mapping.pop(key, None)
        mapping.update(before)


@contextmanager
def without_telemetry() -> Iterator[None]:
    """Wrap the import and use of ONNX Runtime, OpenVINO, NNCF and the Hugging Face client."""
    with (
        _holding(os.environ, ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1"),
        # Intel's two fall back on stubs when this import fails.
        _holding(sys.modules, openvino_telemetry=None),
    ):
        yield


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Keras draws the seed of each initialiser and dropout layer from Python's generator."""
    before = random.getstate()
    random.seed(seed)
    try:
        yield
    finally:
        random.setstate(before)


def start_keras(**variables: str) -> None:
    """Imports Keras quietly, on the caller's own backend unless `variables` name one."""
    if "keras" in sys.modules:
        return
    quiet = {key: os.environ.get(key, value) for key, value in QUIET_TENSORFLOW.items()}
    # TensorFlow's first messages come before it reads the log level.
    with _holding(os.environ, **quiet, **variables), muted():
        import keras

        if keras.backend.backend() == "tensorflow":
            sys.modules["tensorflow"].config.list_physical_devices()


def start_tensorflow() -> None:
    """Call it before importing a module that imports TensorFlow."""
    start_keras(KERAS_BACKEND="tensorflow")
    if (backend := sys.modules["keras"].backend.backend()) != "tensorflow":
        raise InputError(
            f"Keras is already running on {backend}, and this needs TensorFlow. Call it in another "
            "process, or use an ONNX, OpenVINO or LiteRT export."
        )


def configure_own_process() -> None:
    """For the command line, which has no caller to disturb."""
    for key, value in {**QUIET_TENSORFLOW, "TF_FORCE_GPU_ALLOW_GROWTH": "true"}.items():
        os.environ.setdefault(key, value)
    for name in ("tensorflow", "absl"):
        # A filter, since each of them sets its own level when it is imported.
        logging.getLogger(name).addFilter(lambda record: record.levelno >= logging.ERROR)
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    log.propagate = False
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A class or file name may hold letters that the terminal's encoding lacks.
        sys.stdout.reconfigure(errors="backslashreplace")


def has_gpu() -> bool:
    start_tensorflow()
    import tensorflow as tf

    return bool(tf.config.get_visible_devices("GPU"))


def has_usable_gpu() -> bool:
    """Loads TensorFlow only beside an NVIDIA driver."""
    return _has_nvidia_card() and has_gpu()


def _has_nvidia_card() -> bool:
    is_hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    return bool(shutil.which("nvidia-smi")) and not is_hidden


def warn_of_idle_gpu() -> None:
    """TensorFlow's own message on this is muted with the rest of its noise."""
    if _has_nvidia_card() and not has_gpu():
        log.warning(
            "There is an NVIDIA driver, but TensorFlow can use no GPU, so this runs on the CPU. On "
            "Linux or WSL2, `pip install 'tensorflow[and-cuda]'`. To see why, run:\n  "
            'python -c "import tensorflow as tf; tf.config.list_physical_devices()"'
        )
