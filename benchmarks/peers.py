"""What a team would use without the lab, doing the same work: every window of every text."""

import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import onnxruntime
import torch
import transformers

from labcore.engine.hardware import cores

Peer = Callable[[Sequence[str], int], object]
"""Scores texts with a given batch size."""


def pipeline(source: Path, device: str = "cpu", dtype: torch.dtype = torch.float32) -> Peer:
    torch.set_num_threads(cores())
    classify = transformers.pipeline("text-classification", model=str(source), device=device, dtype=dtype)
    tokenizer: Any = classify.tokenizer

    def score(texts: Sequence[str], batch_size: int) -> object:
        # The pipeline can only truncate, so it is handed the windows as texts.
        pieces = tokenizer.batch_decode(_windows(tokenizer, texts), skip_special_tokens=True)
        return classify(pieces, batch_size=batch_size, truncation=True)

    return score


def plain_onnx_runtime(source: Path, folder: Path) -> Peer:
    tokenizer = transformers.AutoTokenizer.from_pretrained(source)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(source, attn_implementation="eager")
    names = ["input_ids", "attention_mask"]
    example = tokenizer(["An example.", "A longer example, for padding."], padding=True, return_tensors="pt")
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            model.eval(),
            (),
            folder / "plain.onnx",
            kwargs={name: example[name] for name in names},
            input_names=names,
            dynamic_shapes={name: {0: "batch", 1: "length"} for name in names},
            verbose=False,
        )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = cores()
    session = onnxruntime.InferenceSession(folder / "plain.onnx", options)

    def score(texts: Sequence[str], batch_size: int) -> object:
        windows = _windows(tokenizer, texts)
        batches = (windows[start : start + batch_size] for start in range(0, len(windows), batch_size))
        return [session.run(None, dict(tokenizer.pad({"input_ids": ids}, return_tensors="np"))) for ids in batches]

    return score


def _windows(tokenizer: Any, texts: Sequence[str]) -> list[list[int]]:
    """Sorted by length, so that batches hold little padding."""
    return sorted(tokenizer(list(texts), truncation=True, return_overflowing_tokens=True)["input_ids"], key=len)
