"""A decoder's graph with 8-bit weights, since reading the weights is most of what a token costs."""

from pathlib import Path
from unittest.mock import patch

from lab.models.graphs import edited

with patch("logging.basicConfig"):  # on import, it would have every library log its chatter to the terminal
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

_BLOCK = 128
_INTEGER_PRODUCTS = 4


def quantise(graph: Path, draft: Path) -> None:
    """Write it into `draft`, under the same name."""
    with edited(graph, draft) as model:  # which the quantiser changes in place
        MatMulNBitsQuantizer(
            model, bits=8, block_size=_BLOCK, is_symmetric=True, accuracy_level=_INTEGER_PRODUCTS
        ).process()
