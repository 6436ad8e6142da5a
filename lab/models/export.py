"""From a torch module to an ONNX graph whose bytes depend on the model alone."""

import inspect
import logging
import warnings
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
from torch import nn

from labcore.engine.errors import Unavailable

GRAPH = "score.onnx"


def export(module: nn.Module, folder: Path, name: str = GRAPH) -> None:
    """Write the graph and its weights. The module's parameters name the graph's inputs."""
    from onnxscript import rewriter  # slow to import, and this module is imported to load a model too

    # A rule with several outputs is tried on every pair of nodes: minutes on a deep model, for no gain.
    linear_rules = [rule for rule in rewriter._DEFAULT_REWRITE_RULES if rule._target_pattern.has_single_output_node]
    names = list(inspect.signature(module.forward).parameters)
    ids = torch.arange(3 * 8).view(3, 8) % 7 + 5
    example = {"input_ids": ids, "attention_mask": (torch.arange(8) < torch.tensor([[8], [5], [7]])).long()}
    any_size = torch.export.Dim.DYNAMIC
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"), patch.object(rewriter, "_DEFAULT_REWRITE_RULES", linear_rules):
            program = torch.onnx.export(
                module,
                tuple(example[each] for each in names),
                input_names=names,
                output_names=["logits"],
                dynamic_shapes=tuple({0: any_size, 1: any_size} for _ in names),
                opset_version=23,  # the first with an Attention operator
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        reason = str(error.__cause__ or error).strip().partition("\n")[0]
        raise Unavailable(f"torch cannot export this architecture to ONNX: {reason}") from None
    assert program is not None
    # The exporter notes source paths and its own version, which would change the digest.
    model = program.model
    model.producer_version = None
    parts: list[Any] = [model, model.graph, *model.graph.inputs, *model.graph.initializers.values()]
    for node in model.graph.all_nodes():
        parts += [node, *node.outputs]
    for part in parts:
        part.metadata_props.clear()
    program.save(folder / name, external_data=True)
