"""Does a log differ in the way that cheaper arithmetic makes this very model differ?"""

import logging
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from statistics import median

import onnx
from onnxruntime.quantization import quantize_dynamic
from torch import nn
from transformers.activations import GELUActivation

from lab.models.backends import TorchNetwork
from lab.models.classifier import load_module
from lab.parity.rules import Outcome, Rules
from labcore.engine.bundle import Bundle
from labcore.engine.detector import Detector, Score
from labcore.engine.network import ExactNetwork, Network

# Rounding errors do not repeat from one runtime to another, so only their size can be compared.
_NOISE_FACTOR = 3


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
        left = median(left_over(log_odds(_in_int8(bundle, Path(folder)))))
    if left <= median(seen) / 2:
        return f"Quantising this model to int8 takes the median difference from {median(seen):.2g} to {left:.2g}."
    return None


def _with_tanh_gelu(module: nn.Module) -> nn.Module:
    for name, part in list(module.named_modules(remove_duplicate=False)):
        if isinstance(part, GELUActivation):
            module.set_submodule(name, nn.GELU(approximate="tanh"))
    return module


def _in_int8(bundle: Bundle, folder: Path) -> Network:
    for name in bundle.manifest.files:  # onnx refuses hard links, by which bundles share their weights
        shutil.copyfile(bundle.path / name, folder / name)
    model = onnx.load(folder / bundle.graph.name)
    del model.graph.value_info[:]  # the quantiser transposes weights, and leaves their recorded shapes
    logging.disable(logging.WARNING)
    try:
        quantize_dynamic(model, folder / "int8.onnx", op_types_to_quantize=["MatMul"], use_external_data_format=True)
    finally:
        logging.disable(logging.NOTSET)
    return ExactNetwork(folder / "int8.onnx")
