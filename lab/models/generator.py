"""Turning a causal language model into a rewriter's bundle, which is checked against transformers."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch

from lab import samples
from lab.models import pretrained
from lab.models.convert import EXPORT_TOLERANCE, require_close, seal
from lab.models.prompts import rewriter_settings
from lab.models.settings_file import Overrides
from lab.models.tuning import Tuning
from labcore.engine.bundle import SOURCE, TOKENIZER, Bundle, Origin
from labcore.engine.errors import BadInput, Unavailable
from labcore.engine.rewriter import SLOT, Local, Prompt, RewriterSpec
from labcore.engine.writers import GENERATE, LocalWriter

_GRAPH = "model.onnx"  # the builder's name for it
_STEPS_CHECKED = 3
_BUILDER = """
import runpy
from labcore.engine.hardware import collect_garbage_seldom
collect_garbage_seldom()
runpy.run_module("onnxruntime_genai.models.builder", run_name="__main__", alter_sys=True)
"""


def convert_rewriter(folder: Path, origin: Origin, overrides: Overrides, tuning: Tuning | None, draft: Path) -> Bundle:
    config, tokenizer = pretrained.load_config(folder), pretrained.load_tokenizer(folder)
    settings = rewriter_settings(overrides, chat=bool(tokenizer.chat_template))
    model = pretrained.load_language_model(folder)
    assert settings.prompt
    template = render(settings.prompt, tokenizer)
    model.save_pretrained(draft / SOURCE)
    tokenizer.save_pretrained(draft / SOURCE)
    pretrained.bare_tokenizer(tokenizer).save(str(draft / TOKENIZER), pretty=False)
    if tuning:
        tuning.write(draft)
    ends = np.hstack(
        [[] if each is None else each for each in (tokenizer.eos_token_id, model.generation_config.eos_token_id)]
    )
    signature = Local(
        template=template,
        stop_tokens=tuple(sorted(set(map(int, ends)))),
        max_tokens=pretrained.usual_window(config, tokenizer),
        head_size=_build(draft, config),
    )
    bundle = seal("rewriter", {GENERATE: _GRAPH}, RewriterSpec(signature=signature, settings=settings), origin, draft)
    _check_against_transformers(LocalWriter(bundle, signature, settings), model)
    return bundle


def render(prompt: Prompt, tokenizer: Any) -> str:
    """The prompt as the model reads it, with the text's place still open."""
    if prompt.template is not None:
        starts = tokenizer("a").input_ids[0] == tokenizer.bos_token_id
        return (
            prompt.template if not starts else tokenizer.bos_token + prompt.template.removeprefix(tokenizer.bos_token)
        )
    if not tokenizer.chat_template:
        raise BadInput("this model has no chat template, so its prompt needs a `template` and not `messages`")
    messages = [message.model_dump() for message in prompt.messages or ()]
    rendered: str = tokenizer.apply_chat_template(
        messages, tokenize=False, add_generation_prompt=True, enable_thinking=False
    )
    if rendered.count(SLOT) != 1:
        raise BadInput(f"the model's chat template loses or repeats {SLOT}. Give the prompt as a `template`.")
    return rendered


def _build(draft: Path, config: Any) -> int:
    """Write the graph, and give its head size. The builder gets a process, as it imports its parts by bare names."""
    built = draft / "built"
    places: list[str | Path] = ["--input", draft / SOURCE, "--output", built, "--cache_dir", built / "cache"]
    options = "--precision fp32 --execution_provider cpu --extra_options hf_token=false prune_lm_head=true"
    done = subprocess.run(
        [sys.executable, "-P", "-c", _BUILDER, *places, *options.split()],
        capture_output=True,
        text=True,
        env=os.environ | {"HF_HUB_OFFLINE": "1"},
    )
    if done.returncode and "NotImplementedError" not in done.stderr:
        raise Unavailable(f"the ONNX builder failed: {done.stderr.strip().rpartition(chr(10))[2]}")
    if done.returncode or not _is_plain_attention(model := onnx.load(built / _GRAPH, load_external_data=False)):
        raise BadInput(
            f"the lab cannot run a {config.model_type} itself. It runs Llama, Qwen, Mistral and their kin.\n"
            "Put it behind an OpenAI-compatible server, and add that with --from MODEL@URL."
        )
    model.ClearField("producer_version")  # it names the commit of whichever repository the builder was installed in
    (built / _GRAPH).write_bytes(model.SerializeToString())
    for file in built.glob(f"{_GRAPH}*"):
        file.rename(draft / file.name)
    head_size: int = json.loads((built / "genai_config.json").read_bytes())["model"]["decoder"]["head_size"]
    shutil.rmtree(built)
    return head_size


def _is_plain_attention(model: onnx.ModelProto) -> bool:
    graph = model.graph
    known = ("input_ids", "attention_mask", "position_ids", "past_key_values.")
    in_place = any(node.op_type == "GroupQueryAttention" for node in graph.node)
    return in_place and all(each.name.startswith(known) for each in graph.input)


def _check_against_transformers(writer: LocalWriter, model: Any) -> None:
    """Rows of different lengths, through the cache."""
    prompts = [writer.framing.prompt(text) for text in ("Yes.", samples.sentences()[0][:60])]
    batch = writer.decoder.start(prompts, 1, _STEPS_CHECKED)
    for _ in range(_STEPS_CHECKED):
        with torch.inference_mode():
            theirs = np.stack([model(torch.tensor([prompt])).logits[0, -1] for prompt in prompts])
        require_close(theirs, np.stack([*batch.logits.values()]), "a logit", 10 * EXPORT_TOLERANCE)
        following = dict(enumerate(theirs.argmax(1).tolist()))
        prompts = [[*prompt, following[row]] for row, prompt in enumerate(prompts)]
        batch.advance(following)
