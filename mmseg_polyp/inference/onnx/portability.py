"""Rewrite the ONNX operators that a common runtime computes wrongly, without changing results."""

from collections import defaultdict

import numpy as np
import onnx
from onnx import helper, numpy_helper

GELU_OP_TYPES = ("Div", "Erf", "Add", "Mul", "Mul")
INTEGER_TYPES = (onnx.TensorProto.INT32, onnx.TensorProto.INT64)


def replace_unportable_nodes(graph: onnx.GraphProto) -> None:
    """Replace each ``HardSigmoid``, integer ``Clip`` and GELU of ``graph``, in place.

    OpenCV's DNN module returns wrong values for the first two, and crashes on the third.
    """
    _reorder_gelu_products(graph)
    element_types = {
        value.name: value.type.tensor_type.elem_type for value in (*graph.value_info, *graph.output)
    }
    nodes = []
    for node in graph.node:
        if node.op_type == "HardSigmoid":
            nodes += _expand_hard_sigmoid(node)
        elif node.op_type == "Clip" and element_types.get(node.output[0]) in INTEGER_TYPES:
            nodes += _expand_clip(node)
        else:
            nodes.append(node)
    del graph.node[:]
    graph.node.extend(nodes)


def _reorder_gelu_products(graph: onnx.GraphProto) -> None:
    """Rewrite the exporter's ``x * (0.5 * (erf + 1))`` as ``(x * (erf + 1)) * 0.5``."""
    consumers = defaultdict(list)
    for node in graph.node:
        for name in node.input:
            consumers[name].append(node)
    for node in graph.node:
        chain = [node]
        while len(chain) < len(GELU_OP_TYPES) and len(consumers[chain[-1].output[0]]) == 1:
            chain += consumers[chain[-1].output[0]]
        if tuple(link.op_type for link in chain) != GELU_OP_TYPES:
            continue
        divide, _, add, inner, outer = chain
        x, half = divide.input[0], inner.input[0]
        if inner.input[1] == add.output[0] and outer.input[0] == x:
            inner.input[0] = x
            outer.input[:] = [inner.output[0], half]


def _expand_hard_sigmoid(node: onnx.NodeProto) -> list[onnx.NodeProto]:
    """Return the nodes of ``clip(alpha * x + beta, 0, 1)``."""
    [output] = node.output
    attributes = {attribute.name: attribute.f for attribute in node.attribute}
    constants = dict(alpha=0.2, beta=0.5, min=0, max=1) | attributes
    constant_nodes = [
        helper.make_node(
            "Constant",
            [],
            [f"{output}_{name}"],
            value=numpy_helper.from_array(np.array(value, np.float32)),
        )
        for name, value in constants.items()
    ]
    return [
        *constant_nodes,
        helper.make_node("Mul", [node.input[0], f"{output}_alpha"], [f"{output}_scaled"]),
        helper.make_node("Add", [f"{output}_scaled", f"{output}_beta"], [f"{output}_shifted"]),
        helper.make_node("Clip", [f"{output}_shifted", f"{output}_min", f"{output}_max"], [output]),
    ]


def _expand_clip(node: onnx.NodeProto) -> list[onnx.NodeProto]:
    """Return a ``Max`` and a ``Min`` node, for those of the two bounds that ``node`` has."""
    [output] = node.output
    value, *bounds = node.input
    nodes = []
    for op_type, bound in zip(("Max", "Min"), bounds, strict=False):
        if bound:
            nodes.append(helper.make_node(op_type, [value, bound], [f"{output}_{op_type}"]))
            value = f"{output}_{op_type}"
    return [*nodes, helper.make_node("Identity", [value], [output])]
