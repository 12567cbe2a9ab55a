"""Writes the serving graph in each format, in float32 or calibrated int8."""

import math
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from data_tools.storage import atomic
from marineseg.engines.formats import (
    CANVAS_NODE,
    CARD_KEY,
    LOGITS_NODE,
    OPENVINO_FILE,
    OUTPUTS,
    SAVED_MODEL_CARD,
)
from marineseg.engines.serving import Serving
from marineseg.runtime.startup import without_telemetry

ONNX_OPSET = 17
# Raw levels, HOG and the logits need more than 8 bits.
FLOAT_SCOPES = r".*(prepare/|restore/|/hog(_\w+)?/|/classifier).*"

# Batches of one frame to calibrate on; none for a float export.
Calibration = Sequence[np.ndarray]


def write_saved_model(serving: Serving, path: Path, calibration: Calibration = ()) -> None:
    module = serving.module()
    module.classes = tf.Variable(serving.card.classes, trainable=False)
    module.colours = tf.Variable(serving.card.colours, trainable=False)
    module.serve = serving.function
    # A resumed run may have exported an earlier best.
    with atomic(path, replaces_folder=True) as scratch:
        options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
        tf.saved_model.save(module, str(scratch), serving.function.get_concrete_function(), options)
        (scratch / SAVED_MODEL_CARD).parent.mkdir()
        (scratch / SAVED_MODEL_CARD).write_text(serving.card.model_dump_json(indent=2), "utf-8")


@without_telemetry()
def write_onnx(serving: Serving, path: Path, calibration: Calibration) -> None:
    import onnx
    import tf2onnx

    model, _ = tf2onnx.convert.from_function(
        serving.function,
        [serving.input],
        opset=ONNX_OPSET,
        custom_op_handlers={"Erfc": (_erfc_by_erf, [])},
    )
    if calibration:
        model = _quantise(model, [{"image": frame} for frame in calibration])
    _cast_mask_through_float(model)
    onnx.helper.set_model_props(model, {CARD_KEY: serving.card.model_dump_json()})
    onnx.save(model, path)


def _cast_mask_through_float(model: Any) -> None:
    """TensorRT makes uint8 only from a float."""
    import onnx

    nodes = model.graph.node
    place = next(index for index, node in enumerate(nodes) if "mask" in node.output)
    ids, nodes[place].input[0] = nodes[place].input[0], "float_mask"
    cast = onnx.helper.make_node("Cast", [ids], ["float_mask"], to=onnx.TensorProto.FLOAT)
    nodes.insert(place, cast)


def _erfc_by_erf(graph: Any, node: Any, name: str, arguments: Any) -> None:
    """TensorFlow's GELU uses erfc, which ONNX lacks."""
    one = graph.make_const(f"{name}/one", np.ones((), np.float32))
    erf = graph.make_node("Erf", node.input)
    node.type = "Sub"
    graph.replace_inputs(node, [one.output[0], erf.output[0]])


@without_telemetry()
def write_openvino(serving: Serving, path: Path, calibration: Calibration) -> None:
    import openvino

    model = _stitched(serving)
    if calibration:
        model = _quantise(model, calibration)
    model.set_rt_info(serving.card.model_dump_json(), CARD_KEY)
    file = path if path.suffix == ".xml" else path / OPENVINO_FILE
    openvino.save_model(model, file, compress_to_fp16=False)


def _stitched(serving: Serving) -> Any:
    """The serving graph, with named nodes on each side of the network.

    The converter renames and moves nodes. So the three stages are converted with loose ends, which
    it must leave in place, and are joined afterwards.
    """
    import openvino

    shape = 1, *serving.card.size, serving.card.channels

    def coarse_logits(levels: tf.Tensor) -> tf.Tensor:
        return tf.transpose(serving.logits(tf.reshape(levels, shape), coarse=True), (0, 3, 1, 2))

    # The canvas goes in flat: OpenVINO fuses a pad that directly follows an input wrongly.
    flat = tf.TensorSpec((math.prod(shape),))
    network = tf.function(coarse_logits, autograph=False).get_concrete_function(flat)
    logits = tf.TensorSpec(network.output_shapes, name="logits")
    prepare = tf.function(serving.prepare, autograph=False).get_concrete_function(serving.input)
    restore = tf.function(
        lambda x, image: serving.restore(tf.transpose(x, (0, 2, 3, 1)), image), autograph=False
    ).get_concrete_function(logits, serving.input)
    first, middle, last = map(openvino.convert_model, (prepare, network, restore))
    (image,) = first.get_parameters()
    takes_logits, *take_image = sorted(
        last.get_parameters(), key=lambda x: x.get_element_type().is_integral()
    )
    for parameter in take_image:
        parameter.output(0).replace(image.output(0))
    for name, stage, parameter in (
        (CANVAS_NODE, first, middle.get_parameters()[0]),
        (LOGITS_NODE, middle, takes_logits),
    ):
        source = stage.get_results()[0].input_value(0)
        joint = openvino.opset13.reshape(source, list(parameter.shape), False, name=name)
        for consumer in parameter.output(0).get_target_inputs():
            consumer.replace_source_output(joint.output(0))
    model = openvino.Model(last.get_results(), [image])
    model.input().get_tensor().set_names({"image"})
    for output in model.outputs:
        output.get_tensor().set_names({OUTPUTS[output.get_element_type().is_real()]})
    return model


def _quantise(model: Any, inputs: Sequence[Any]) -> Any:
    import nncf

    return nncf.quantize(
        model,
        nncf.Dataset(inputs),
        preset=nncf.QuantizationPreset.MIXED,
        subset_size=len(inputs),
        ignored_scope=nncf.IgnoredScope(patterns=[FLOAT_SCOPES], validate=False),
    )


def write_litert(serving: Serving, path: Path, calibration: Calibration) -> None:
    from ai_edge_litert import schema_py_generated as schema
    from ai_edge_litert.tools import flatbuffer_utils

    # The schema's stubs call every field optional, and its names str where they are bytes.
    model: Any = flatbuffer_utils.convert_bytearray_to_object(_litert_converter(serving).convert())
    if calibration:
        names = (tensor.name.decode() for graph in model.subgraphs for tensor in graph.tensors)
        in_float = [name for name in names if re.match(FLOAT_SCOPES, name)]
        model = flatbuffer_utils.convert_bytearray_to_object(
            _quantise_litert(_litert_converter(serving), calibration, in_float)
        )
    buffer, entry = schema.BufferT(), schema.MetadataT()
    buffer.data = list(serving.card.model_dump_json().encode())
    entry.name, entry.buffer = CARD_KEY, len(model.buffers)
    model.buffers.append(buffer)
    model.metadata.append(entry)
    flatbuffer_utils.write_model(model, str(path))


def _litert_converter(serving: Serving) -> Any:
    function = serving.function.get_concrete_function()
    return tf.lite.TFLiteConverter.from_concrete_functions([function], serving.module())


def _quantise_litert(converter: Any, calibration: Calibration, in_float: list[str]) -> bytes:
    """The debugger is the converter's only public way to leave chosen nodes in float."""
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: ([frame] for frame in calibration)
    debugger = tf.lite.experimental.QuantizationDebugger(
        converter=converter,
        debug_dataset=converter.representative_dataset,
        debug_options=tf.lite.experimental.QuantizationDebugOptions(denylisted_nodes=in_float),
    )
    return debugger.get_nondebug_quantized_model()


WRITERS: dict[str, Callable[[Serving, Path, Calibration], None]] = {
    "savedmodel": write_saved_model,
    "onnx": write_onnx,
    "openvino": write_openvino,
    "litert": write_litert,
}
