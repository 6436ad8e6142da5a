"""Drafting beside `generate` in transformers, and scans beside a long rewrite: `python -m benchmarks.rewriter FILE`"""

import argparse
import json
import subprocess
import threading
from collections.abc import Sequence
from functools import partial
from statistics import median
from typing import Any

import torch

from benchmarks.workloads import LAB, read_texts, seconds
from lab.cli.common import table
from lab.models import making, pretrained
from lab.models.catalogue import find_model
from labcore.engine.bundle import Bundle
from labcore.engine.framing import room_for
from labcore.engine.hardware import cores, cpu_family
from labcore.engine.rewriter import SLOT, Local, RewriterSpec
from labcore.engine.sentences import sentence_spans
from labcore.engine.writers import TOP_K, load_writer
from labcore.store.home import Home
from labcore.store.starters import REWRITER
from serving.client import Client

CANDIDATES = 4


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", help="of paragraphs")
    parser.add_argument("--paragraphs", type=int, default=6)
    given = parser.parse_args()
    home, texts = Home.default(), read_texts([given.file], seed=1)[: given.paragraphs]
    bundle = find_model(home, REWRITER)
    writers = {"fp32": load_writer(bundle), "8-bit": load_writer(making.quantised_rewriter(home, bundle))}
    peer = _Generate(bundle)
    jobs = {
        "a paragraph whole": [[text] for text in texts],
        "its sentences together": [[text[start:end] for start, end in sentence_spans(text)] for text in texts],
    }
    print(f"{CANDIDATES} candidates for each of {len(texts)} paragraphs, on {cores()} cores of {cpu_family()}")
    rows: list[list[Any]] = [["", "", "seconds a paragraph", "x generate", "x generate, by the word written"]]
    for job, batches in jobs.items():
        drafters = {"generate": peer.draft} | {
            name: lambda some, own=writer: [d.text for each in own.draft(some, CANDIDATES, 0) for d in each]
            for name, writer in writers.items()
        }
        found = {name: _timed(draft, batches) for name, draft in drafters.items()}
        base, base_words = found["generate"]
        for name, (taken, words) in found.items():
            ratios = base / taken, base / base_words / (taken / words)
            rows.append([job, name, f"{taken / len(texts):.2f}", *(f"{each:.2f}" for each in ratios)])
    print(table(rows, left=2), flush=True)
    _scans_beside_a_rewrite(texts)


class _Generate:
    def __init__(self, bundle: Bundle) -> None:
        torch.set_num_threads(cores())
        torch.manual_seed(0)
        self._spec, source = bundle.spec_of("rewriter", RewriterSpec), bundle.verified_source()
        self._model, self._tokenizer = pretrained.load_language_model(source), pretrained.load_tokenizer(source)

    def draft(self, texts: Sequence[str]) -> list[str]:
        signature, settings, tokenizer = self._spec.signature, self._spec.settings, self._tokenizer
        assert isinstance(signature, Local)
        prompts = [signature.template.replace(SLOT, text) for text in texts]
        inputs = tokenizer(prompts, add_special_tokens=False, padding=True, padding_side="left", return_tensors="pt")
        made = self._model.generate(
            **inputs,
            do_sample=True,
            top_k=TOP_K,
            num_return_sequences=CANDIDATES,
            max_new_tokens=room_for(max(len(tokenizer(text).input_ids) for text in texts)),
            eos_token_id=[*signature.stop_tokens, *tokenizer("\n").input_ids],
            **settings.sampling.model_dump(exclude={"copy_bias"}),
        )
        return list(tokenizer.batch_decode(made[:, inputs.input_ids.shape[1] :], skip_special_tokens=True))


def _timed(draft: Any, batches: Sequence[Sequence[str]]) -> tuple[float, int]:
    draft(["A short sentence, to warm up."])
    written: list[str] = []
    taken = seconds(lambda: written.extend(each for batch in batches for each in draft(batch)))
    return taken, sum(len(each.split()) for each in written)


def _scans_beside_a_rewrite(texts: Sequence[str]) -> None:
    with subprocess.Popen([LAB, "serve", "--port=0", "--json"], stdout=subprocess.PIPE, text=True) as service:
        assert service.stdout
        with Client(json.loads(service.stdout.readline())["url"]) as client:

            def scan() -> float:
                return 1000 * median(seconds(partial(client.scan, text)) for text in list(texts) * 5)

            client.rewrite(texts[0])
            each, alone = seconds(lambda: client.rewrite("\n\n".join(texts), seed=1)) / len(texts), scan()
            long = threading.Thread(target=client.rewrite, args=["\n\n".join(list(texts) * 50)], kwargs={"seconds": 8})
            long.start()
            beside = scan()
            long.join()
        service.terminate()
    print(f"Served: {each:.1f} s a paragraph. A scan: {alone:.0f} ms, and {beside:.0f} ms beside a rewrite.")


if __name__ == "__main__":
    main()
