import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper

from lab.models.int8 import to_int8


@pytest.fixture
def product(tmp_path):
    """Multiplies rows by a matrix in int8."""

    def multiply(rows, weights):
        [given, made] = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in "xy")
        node, stored = helper.make_node("MatMul", ["x", "w"], ["y"]), numpy_helper.from_array(weights, "w")
        graph = helper.make_graph([node], "product", [given], [made], [stored])
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 23)], ir_version=10)
        (tmp_path / "g.onnx.data").unlink(missing_ok=True)
        onnx.save(model, tmp_path / "g.onnx", save_as_external_data=True, location="g.onnx.data")
        (small := tmp_path / "small").mkdir(exist_ok=True)
        to_int8(tmp_path / "g.onnx", small)
        return onnxruntime.InferenceSession(small / "g.onnx").run(None, {"x": rows})[0]

    return multiply


def normal(seed, *shape):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


@pytest.mark.parametrize("width", [32, 48, 63, 384])
def test_the_product_is_near_numpys_for_rows_of_any_size(product, width):
    rows, weights = normal(0, 5, width) * np.float32([[1e-4], [1], [1], [1e4], [0]]), normal(1, width, 32)
    errors = np.linalg.norm(product(rows, weights) - rows @ weights, axis=1)
    assert (errors <= 0.025 * np.linalg.norm(rows @ weights, axis=1)).all()


def test_one_huge_activation_does_not_drown_the_others(product):
    rows, weights = normal(0, 20, 384), normal(1, 384, 64)
    rows[:, 7], weights[7] = 60, 0
    # Scaled by the largest alone, each would be off by 60 / 127 / sqrt(12), or 14%.
    assert np.linalg.norm(product(rows, weights) - rows @ weights) < 0.08 * np.linalg.norm(rows @ weights)


def test_the_largest_values_do_not_overflow(product):
    rows = np.tile(np.float32([1] + [0] * 31), (4, 4))  # which the rotation makes all alike
    assert product(rows, np.tile(rows[:1].T, 32)) == pytest.approx(np.full((4, 32), 4.0), rel=1e-5)


def test_a_row_does_not_depend_on_its_neighbours(product):
    rows, weights = normal(0, 3, 9, 64), normal(1, 64, 32)
    assert np.array_equal(product(rows, weights)[1, 4], product(rows[1, 4:5], weights)[0])
