"""Starts the large libraries quietly, and with their telemetry off."""

import logging
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

log = logging.getLogger("marineseg")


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


@cache
def start_tensorflow() -> None:
    """Call it before importing a module that imports TensorFlow or Keras."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    os.environ["KERAS_BACKEND"] = "tensorflow"
    # Its first messages come before it reads the log level.
    with muted():
        import keras  # noqa: F401
        import tensorflow as tf

        tf.config.list_physical_devices()
    tf.get_logger().setLevel(logging.ERROR)
    logging.getLogger("absl").setLevel(logging.ERROR)


def forbid_telemetry() -> None:
    """Call it before importing ONNX Runtime, OpenVINO, NNCF or the Hugging Face client."""
    os.environ["ORT_DISABLE_TELEMETRY"] = os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    # Intel's two fall back on stubs when this import fails.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]


def has_gpu() -> bool:
    start_tensorflow()
    import tensorflow as tf

    return bool(tf.config.get_visible_devices("GPU"))
