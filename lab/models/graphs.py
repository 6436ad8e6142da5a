"""Editing an exported graph's linear layers."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import onnx
from onnx import external_data_helper, helper, numpy_helper

_SMALLEST_APART = 1_024  # bytes


def loaded(graph: Path, scratch: Path) -> onnx.ModelProto:
    """From a copy, since onnx refuses hard links, by which bundles share their weights."""
    copies = [shutil.copyfile(file, scratch / file.name) for file in graph.parent.glob(f"{graph.name}*")]
    model = onnx.load(scratch / graph.name)
    for copy in copies:
        copy.unlink()
    return model


@contextmanager
def edited(graph: Path, folder: Path) -> Iterator[onnx.ModelProto]:
    """The model, with a MatMul for each linear layer. It is then written into `folder`, under the same name."""
    model = loaded(graph, folder)
    replace_nodes(model.graph, list(_without_gemms(model.graph)))
    yield model
    # `save_as_external_data` would refuse if the working directory happened to hold a file of that name.
    for tensor in model.graph.initializer:
        if len(tensor.raw_data) >= _SMALLEST_APART:
            external_data_helper.set_external_data(tensor, f"{graph.name}.data")
    onnx.save(model, folder / graph.name)


def replace_nodes(graph: onnx.GraphProto, nodes: list[onnx.NodeProto]) -> None:
    """Weights that no node reads any more go too."""
    used = {name for node in nodes for name in node.input}
    for place in reversed(range(len(graph.initializer))):
        if graph.initializer[place].name not in used:
            del graph.initializer[place]
    graph.ClearField("node")
    graph.node.extend(nodes)


def _without_gemms(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    """The exporter writes a linear layer on packed tokens as Gemm."""
    weights, usual = {each.name: each for each in graph.initializer}, {"alpha": 1.0, "beta": 1.0, "transA": 0}
    for node in graph.node:
        settings = usual | {each.name: helper.get_attribute_value(each) for each in node.attribute}
        is_linear = node.op_type == "Gemm" and settings == usual | {"transB": 1}
        if not is_linear or node.input[1] not in weights:
            yield node
        else:
            rows, weight, *bias = node.input
            turned, product = f"{node.name}.weight", f"{node.name}.product" if bias else node.output[0]
            graph.initializer.append(numpy_helper.from_array(numpy_helper.to_array(weights[weight]).T, turned))
            yield helper.make_node("MatMul", [rows, turned], [product], f"{node.name}.multiply")
            if bias:
                yield helper.make_node("Add", [product, *bias], node.output, f"{node.name}.add")
