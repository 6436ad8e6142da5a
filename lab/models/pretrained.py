"""Loading a transformers model without running its code or trusting its pickles."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
import transformers
from tokenizers import Tokenizer

from labcore.engine.errors import BadInput
from labcore.engine.settings import Signature

_USUAL_WINDOW = 512
_RELATIVE_POSITIONS_LIMIT = 4096


def load_config(folder: Path) -> Any:
    if not (folder / "config.json").is_file():
        raise BadInput(f"{folder} has no config.json, so it is not a transformers model")
    config = _load(transformers.AutoConfig, folder)
    if getattr(config, "auto_map", None):
        raise BadInput(f"the model in {folder} is defined by code of its own (auto_map), which the lab never runs")
    return config


def load_model(folder: Path) -> Any:
    return _load_weights(transformers.AutoModelForSequenceClassification, folder)


def load_with_new_head(folder: Path, labels: Sequence[str], layers: int | None = None) -> Any:
    return _load_weights(
        transformers.AutoModelForSequenceClassification,
        folder,
        new=("classifier", "pre_classifier", "classification_head", "pooler", "score"),
        id2label=dict(enumerate(labels)),
        label2id={label: index for index, label in enumerate(labels)},
        ignore_mismatched_sizes=True,
        **_first_layers(folder, layers),
    )


def load_language_model(folder: Path) -> Any:
    kind = transformers.MODEL_FOR_CAUSAL_LM_MAPPING.get(type(load_config(folder)), None)
    attention = "sdpa" if getattr(kind, "_supports_sdpa", False) else "eager"
    return _load_weights(transformers.AutoModelForCausalLM, folder, attn_implementation=attention)


def load_backbone(folder: Path, layers: int | None = None) -> Any:
    """A base model or its first layers, without its pooler."""
    backbone = _load_weights(transformers.AutoModel, folder, new=["pooler"], **_first_layers(folder, layers))
    backbone.pooler = None
    return backbone


def with_adapter(backbone: Any, folder: Path) -> Any:
    """With a LoRA adapter folded in. PEFT would only warn of weights that it cannot place."""
    from peft import PeftModel

    try:
        with warnings.catch_warnings(action="ignore"):
            warnings.filterwarnings("error", "Found missing adapter keys")
            adapted = PeftModel.from_pretrained(backbone, folder, local_files_only=True, torch_device="cpu")
        return adapted.merge_and_unload().eval().requires_grad_(False)
    except Exception as error:  # each file format has its own errors
        reason = str(error).strip().partition("\n")[0][:200]
        raise BadInput(f"the adapter in {folder} does not fit its base model: {reason}") from None


def _first_layers(folder: Path, layers: int | None) -> dict[str, Any]:
    config = load_config(folder)
    if layers is None:
        return {}
    if not 1 <= layers <= config.num_hidden_layers:
        raise BadInput(f"--layers must be from 1 to {config.num_hidden_layers}, which is all that this backbone has")
    kinds = getattr(config, "layer_types", None)
    return {"num_hidden_layers": layers} | ({"layer_types": kinds[:layers]} if kinds else {})


def _load_weights(auto: Any, folder: Path, new: Sequence[str] = (), **options: Any) -> Any:
    """In fp32. A pickled checkpoint is read with `weights_only`, which builds nothing but tensors."""
    model, report = _load(
        auto,
        folder,
        dtype=torch.float32,
        weights_only=True,
        output_loading_info=True,
        **{"attn_implementation": "eager"} | options,  # a config can name a kernel to download
    )
    if missing := sorted(key for key in report["missing_keys"] if set(new).isdisjoint(key.split("."))):
        raise BadInput(
            f"the model in {folder} has no weights for {', '.join(missing[:4])}\n"
            "They would be random. Name a model that was trained for this job."
        )
    return model.eval().requires_grad_(False)


def load_tokenizer(folder: Path) -> Any:
    tokenizer = _load(transformers.AutoTokenizer, folder)
    # Without files, transformers makes a tokenizer that knows only the special tokens.
    if not hasattr(tokenizer, "backend_tokenizer") or len(tokenizer) <= len(tokenizer.all_special_ids) + 2:
        raise BadInput(f"{folder} has no tokenizer.json. Save the model's tokenizer there with `save_pretrained`.")
    return tokenizer


def bare_tokenizer(tokenizer: Any) -> Tokenizer:
    """The same tokenizer without transformers, and without any truncation or padding that was saved with it."""
    bare: Tokenizer = Tokenizer.from_str(tokenizer.backend_tokenizer.to_str())
    bare.no_truncation()
    bare.no_padding()
    return bare


def signature(config: Any, tokenizer: Any) -> Signature:
    labels = tuple(str(config.id2label[index]) for index in range(config.num_labels))
    if len(set(labels)) < len(labels):
        raise BadInput(f"the model's labels repeat ({', '.join(labels)}). Give each its own name in config.json.")
    # The rule of transformers' text-classification pipeline.
    independent = len(labels) == 1 or config.problem_type == "multi_label_classification"
    relative = getattr(config, "position_biased_input", True) is False
    limit = _RELATIVE_POSITIONS_LIMIT if relative else _positions(config) or usual_window(config, tokenizer)
    return Signature(max_tokens=limit, labels=labels, activation="sigmoid" if independent else "softmax")


def usual_window(config: Any, tokenizer: Any) -> int:
    """Where transformers would truncate. A tokenizer without a limit records a huge one."""
    limits = [limit for limit in (tokenizer.model_max_length, _positions(config)) if 0 < limit < 1_000_000]
    return int(min(limits, default=_USUAL_WINDOW))


def _positions(config: Any) -> int:
    count: int = max(0, getattr(config, "max_position_embeddings", 0))
    numbered_after_padding = any(
        family in config.model_type for family in ("roberta", "camembert", "mpnet", "longformer")
    )
    return count - (config.pad_token_id + 1 if numbered_after_padding else 0)


def _load(auto: Any, folder: Path, **options: Any) -> Any:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        return auto.from_pretrained(folder, trust_remote_code=False, local_files_only=True, **options)
    except Exception as error:  # each file format has its own errors
        reason = str(error).strip().partition("\n")[0].partition(". ")[0]
        raise BadInput(
            f"transformers cannot load {folder}: {reason}\n"
            "The lab takes whole models of the architectures built into transformers. "
            "It runs no code from a model, and unpickles nothing but tensors."
        ) from None
