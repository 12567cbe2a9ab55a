"""Opens a run or an export in its own runtime, which is imported only then."""

import pkgutil
from pathlib import Path
from typing import TYPE_CHECKING, Any

from data_tools import InputError
from data_tools.images import Size
from marineseg.engines.engine import Engine
from marineseg.engines.formats import recognise
from marineseg.models.keras_file import load_network
from marineseg.runs.folder import Run
from marineseg.runtime.startup import log, start_tensorflow, without_telemetry

if TYPE_CHECKING:
    from marineseg.engines.tensorflow_engines import KerasEngine

ENGINES = {
    "savedmodel": "tensorflow_engines:SavedModelEngine",
    "onnx": "onnx_engine:OnnxEngine",
    "openvino": "openvino_engine:OpenVINOEngine",
    "litert": "litert_engine:LiteRTEngine",
}


def open_engine(path: Path, **options: Any) -> Engine:
    """The engine of the format at `path`. A run folder gives its Keras model in float32."""
    kind, file = recognise(path)
    if kind == "run":
        return open_run(Run(file))
    if kind == "savedmodel":
        start_tensorflow()
    with without_telemetry():
        engine_class = pkgutil.resolve_name(f"{__package__}.{ENGINES[kind]}")
        try:
            engine = engine_class(file, **options)
        except InputError:
            raise
        # Each runtime has error types of its own, with no common base.
        except Exception as error:
            raise InputError(
                f"{file} is damaged, or `marineseg export` did not write it: {error}"
            ) from error
    if engine.card.format_version == 1:
        log.warning(
            "%s was exported by marineseg 0.3 or earlier, and may turn obstacles that it is "
            "unsure of into water. Export it again from its run with `marineseg export`.",
            file,
        )
    return engine


def open_run(run: Run, batch: int | None = None, frame_size: Size | None = None) -> "KerasEngine":
    """The run's network in its cheapest exact form. The converters need a fixed `batch`."""
    card, file = run.card.model_copy(update={"frame_size": frame_size}), run.trained_model_file
    start_tensorflow()
    from blocks_tf.simplify import simplified
    from marineseg.engines.serving import Serving
    from marineseg.engines.tensorflow_engines import KerasEngine

    return KerasEngine(Serving(simplified(load_network(file)), card, batch))
