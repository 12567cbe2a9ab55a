"""Cuts the bare network out of an OpenVINO export, for `shortcut`."""

import openvino

from blocks_tf import padded_side
from marineseg.card import Card


def bare_network(whole: openvino.Model, card: Card) -> openvino.Model | None:
    """From the standardised canvas to the logits before they are enlarged.

    The network is the part of the graph whose shapes do not depend on the frame's. There is none
    to cut out of a model that has tiles, or that is not known to end by enlarging its logits.
    """
    if max(card.size) > card.tile or card.own_model:
        return None
    model = whole.clone()
    canvas = 1, *card.size, card.channels
    # With one channel, both layouts are the same in memory, and the converter may choose either.
    entries = _nodes(model, "Reshape", {canvas, (1, 1, *card.size)})
    exits = _nodes(model, "Interpolate", {(1, len(card.classes), *map(padded_side, card.size))})
    order = model.get_ordered_ops()
    if not entries or not exits or any(map(_convolves, order[order.index(exits[-1]) :])):
        return None
    parameter = openvino.opset13.parameter(canvas, openvino.Type.f32)
    entries[0].input(0).replace_source_output(parameter.output(0))
    return openvino.Model([exits[-1].input_value(0)], [parameter])


def _convolves(node: openvino.Node) -> bool:
    return node.get_type_name() == "Convolution"


def _nodes(model: openvino.Model, kind: str, shapes: set[tuple[int, ...]]) -> list[openvino.Node]:
    wanted = [openvino.PartialShape(shape) for shape in shapes]
    return [
        node
        for node in model.get_ordered_ops()
        if node.get_type_name() == kind and node.get_output_partial_shape(0) in wanted
    ]
