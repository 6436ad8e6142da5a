"""A graph with 8-bit weights."""

import logging
import shutil
from pathlib import Path

import onnx
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

_BLOCK = 128
_INTEGER_PRODUCTS = 4


def quantise(graph: Path, draft: Path) -> None:
    """Write it into `draft`, under the same name.

    Each row of the input is scaled on its own, so unlike dynamic int8 its answers do not depend on the batch.
    """
    weights = f"{graph.name}.data"
    for name in (graph.name, weights):  # onnx refuses hard links, by which bundles share their weights
        shutil.copyfile(graph.with_name(name), draft / name)
    model = onnx.load(draft / graph.name)
    (draft / weights).unlink()
    logging.getLogger(MatMulNBitsQuantizer.__module__).setLevel(logging.WARNING)
    quantiser = MatMulNBitsQuantizer(
        model, bits=8, block_size=_BLOCK, is_symmetric=True, accuracy_level=_INTEGER_PRODUCTS
    )
    quantiser.process()
    onnx.save(quantiser.model.model, draft / graph.name, save_as_external_data=True, location=weights)
