"""An encoder's graph whose linear layers multiply in 8-bit integers.

Each token has a scale of its own, so an answer does not depend on its batch. A few of a token's activations are far
larger than the rest, and would take all of that scale. So they are first spread over their neighbours by a Hadamard
rotation, which the weights undo. None of it is fitted to data.
"""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from scipy.linalg import hadamard

from lab.models.graphs import edited, replace_nodes

_BLOCK = 32  # activations that are rotated together
_WEIGHT_STEPS = 63  # without VNNI, two products are added in 16 bits, which larger weights would overflow
_NARROWEST = 16  # a head with fewer outputs costs nothing in fp32
_CONTRIB = "com.microsoft"


def to_int8(graph: Path, folder: Path) -> None:
    """Write it into `folder`, under the same name."""
    with edited(graph, folder) as model:
        replace_nodes(model.graph, list(_Rewriting(model.graph).nodes()))
        if all(each.domain != _CONTRIB for each in model.opset_import):
            model.opset_import.append(helper.make_opsetid(_CONTRIB, 1))


class _Rewriting:
    def __init__(self, graph: onnx.GraphProto) -> None:
        self._graph, self._constants = graph, {each.name: each for each in graph.initializer}
        self._rounded: set[str] = set()
        self._step = self._constant("int8.step", np.array(1 / 127, np.float32))
        self._zero = self._constant("int8.zero", np.array(128, np.uint8))

    def nodes(self) -> Iterator[onnx.NodeProto]:
        for node in self._graph.node:
            weight = self._constants.get(node.input[1]) if node.op_type == "MatMul" else None
            if weight is None or len(weight.dims) != 2 or min(weight.dims) < _NARROWEST:
                yield node
                continue
            rows, rotation = node.input[0], hadamard(math.gcd(weight.dims[0], _BLOCK), np.float64)
            if rows not in self._rounded:  # queries, keys and values share their input
                self._rounded.add(rows)
                yield from self._rounding(rows, rotation)
            yield from self._product(rows, weight, rotation, node.output[0])

    def _rounding(self, rows: str, rotation: NDArray[np.float64]) -> Iterator[onnx.NodeProto]:
        """Makes `ROWS.int8`, and each row's `ROWS.scale`."""

        def step(operator: str, inputs: list[str], output: str) -> onnx.NodeProto:
            own = [rows + each if each.startswith(".") else each for each in inputs]
            return helper.make_node(operator, own, [rows + output])

        size = len(rotation)
        yield step("Shape", [rows], ".shape")
        yield step("Reshape", [rows, self._constant(f"int8.blocks{size}", np.array([-1, size]))], ".blocks")
        yield step("MatMul", [".blocks", self._constant(f"int8.turn{size}", rotation.astype(np.float32))], ".turned")
        yield step("Reshape", [".turned", ".shape"], ".spread")
        yield step("Abs", [".spread"], ".sizes")
        yield step("ReduceMax", [".sizes", self._constant("int8.last", np.array([-1]))], ".largest")
        yield step("Max", [".largest", self._constant("int8.least", np.array(1e-12, np.float32))], ".scale")
        yield step("Div", [".spread", ".scale"], ".unit")
        yield step("QuantizeLinear", [".unit", self._step, self._zero], ".int8")

    def _product(
        self, rows: str, weight: onnx.TensorProto, rotation: NDArray[np.float64], output: str
    ) -> Iterator[onnx.NodeProto]:
        # In float64 these sums are exact, so every machine makes the same bytes, and the same digest.
        blocks = numpy_helper.to_array(weight).reshape(-1, len(rotation), weight.dims[1])
        turned = (rotation / len(rotation) @ blocks).reshape(weight.dims)
        scales = np.maximum(np.abs(turned).max(0), 1e-12) / _WEIGHT_STEPS
        integers = self._constant(f"{weight.name}.int8", np.rint(turned / scales).astype(np.int8))
        inputs = [f"{rows}.int8", integers, self._step, self._constant(f"{weight.name}.scale", np.float32(scales))]
        yield helper.make_node("MatMulIntegerToFloat", [*inputs, self._zero], [f"{output}.unit_rows"], domain=_CONTRIB)
        yield helper.make_node("Mul", [f"{output}.unit_rows", f"{rows}.scale"], [output])

    def _constant(self, name: str, value: np.ndarray | np.generic) -> str:
        if name not in self._constants:
            self._graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
            self._constants[name] = self._graph.initializer[-1]
        return name
