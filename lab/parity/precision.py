"""Does a log differ in the way that cheaper arithmetic makes this very model differ?"""

import logging
import math
import tempfile
from collections.abc import Sequence
from pathlib import Path
from statistics import median

import numpy as np
from onnxruntime.quantization import quantize_dynamic
from torch import nn
from transformers.activations import GELUActivation

from lab.models.backends import TorchNetwork
from lab.models.graphs import loaded
from lab.models.modules import load_module
from lab.parity.rules import Outcome, Rules
from labcore.engine.bundle import Bundle
from labcore.engine.detector import Detector, Score
from labcore.engine.network import ExactNetwork, Network

# Rounding errors do not repeat from one runtime to another, so only their size can be compared.
_NOISE_FACTOR = 3
_FEWEST_FOR_A_PATTERN = 10
_SAME_PATTERN = 0.6


def cheaper_arithmetic(bundle: Bundle, detector: Detector, rules: Rules, wrong: Sequence[Outcome]) -> str | None:
    """What was found, or None if the differences are not of that kind."""

    def log_odds(network: Network) -> list[float]:
        scores = detector.on(network).score([outcome.record.text for outcome in wrong])
        return [score.log_odds for score in scores if isinstance(score, Score)]

    def left_over(values: Sequence[float]) -> list[float]:
        return [rules.difference(outcome.record, value) for outcome, value in zip(wrong, values, strict=True)]

    seen = [outcome.difference for outcome in wrong]
    module = _with_tanh_gelu(load_module(bundle))
    if max(left_over(log_odds(TorchNetwork(module, "cpu", "float32")))) <= rules.allowance:
        return "The log matches this model when GELU is replaced by its tanh approximation."
    halved = log_odds(TorchNetwork(module, "cpu", "bfloat16"))
    noise = [abs(value - outcome.score.log_odds) for outcome, value in zip(wrong, halved, strict=True)]
    if median(seen) <= _NOISE_FACTOR * median(noise) and max(seen) <= _NOISE_FACTOR * max(noise):
        return (
            f"The differences (median {median(seen):.2g} in log-odds) are no larger than half precision causes: "
            f"bf16 moves the same texts by a median of {median(noise):.2g} here."
        )
    with tempfile.TemporaryDirectory() as folder:
        quantised = log_odds(_in_int8(bundle, Path(folder)))
    ours = np.array([value - outcome.score.log_odds for outcome, value in zip(wrong, quantised, strict=True)])
    theirs = np.array([math.copysign(o.difference, o.record.recorded.low - o.score.log_odds) for o in wrong])
    sizes = sorted(float(np.linalg.norm(each)) for each in (ours, theirs))
    # int8's errors are as large as other weights', but they fall on the same texts in any runtime.
    comparable = len(wrong) >= _FEWEST_FOR_A_PATTERN and sizes[1] <= _NOISE_FACTOR * sizes[0]
    if comparable and (likeness := ours @ theirs / math.prod(sizes)) >= _SAME_PATTERN:
        return f"Quantising this model to int8 moves the same texts the same way (cosine {likeness:.2f})."
    return None


def _with_tanh_gelu(module: nn.Module) -> nn.Module:
    for name, part in list(module.named_modules(remove_duplicate=False)):
        if isinstance(part, GELUActivation):
            module.set_submodule(name, nn.GELU(approximate="tanh"))
    return module


def _in_int8(bundle: Bundle, folder: Path) -> Network:
    model = loaded(bundle.graph, folder)
    del model.graph.value_info[:]  # the quantiser transposes weights, and leaves their recorded shapes
    logging.disable(logging.WARNING)
    try:
        quantize_dynamic(model, folder / "int8.onnx", op_types_to_quantize=["MatMul"], use_external_data_format=True)
    finally:
        logging.disable(logging.NOTSET)
    network = ExactNetwork(folder / "int8.onnx")
    network.batch_tokens = 1  # a window at a time, since int8 scales a batch by its largest value
    return network
