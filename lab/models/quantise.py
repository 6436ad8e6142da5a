"""A graph with 8-bit weights."""

import shutil
from pathlib import Path
from unittest.mock import patch

import onnx
from onnx import helper, numpy_helper

with patch("logging.basicConfig"):  # on import, it would have every library log its chatter to the terminal
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

_BLOCK = 128
_INTEGER_PRODUCTS = 4


def quantise(graph: Path, draft: Path) -> None:
    """Write it into `draft`, under the same name. Inputs are scaled in blocks, unlike in dynamic int8."""
    weights = f"{graph.name}.data"
    for name in (graph.name, weights):  # onnx refuses hard links, by which bundles share their weights
        shutil.copyfile(graph.with_name(name), draft / name)
    model = onnx.load(draft / graph.name)
    (draft / weights).unlink()
    _split_gemms(model.graph)
    quantiser = MatMulNBitsQuantizer(
        model, bits=8, block_size=_BLOCK, is_symmetric=True, accuracy_level=_INTEGER_PRODUCTS
    )
    quantiser.process()
    onnx.save(quantiser.model.model, draft / graph.name, save_as_external_data=True, location=weights)


def _split_gemms(graph: onnx.GraphProto) -> None:
    """The exporter writes a linear layer on packed tokens as Gemm, and the quantiser sees only MatMul."""
    weights, nodes = {each.name: each for each in graph.initializer}, []
    for node in graph.node:
        settings = {each.name: helper.get_attribute_value(each) for each in node.attribute}
        linear = {"alpha": 1.0, "beta": 1.0, "transA": 0} | settings == {
            "alpha": 1.0,
            "beta": 1.0,
            "transA": 0,
            "transB": 1,
        }
        if node.op_type != "Gemm" or not linear or len(node.input) < 3 or node.input[1] not in weights:
            nodes.append(node)
            continue
        rows, weight, bias = node.input
        turned, product = f"{node.name}.weight", f"{node.name}.product"
        graph.initializer.append(numpy_helper.from_array(numpy_helper.to_array(weights[weight]).T.copy(), turned))
        nodes += [
            helper.make_node("MatMul", [rows, turned], [product], f"{node.name}.multiply"),
            helper.make_node("Add", [product, bias], node.output, f"{node.name}.add"),
        ]
    used = {name for node in nodes for name in node.input}
    for name in weights.keys() - used:
        graph.initializer.remove(weights[name])
    graph.ClearField("node")
    graph.node.extend(nodes)
