"""Drafting backwards: a model writes the AI-sounding input of which a human text would be the rewrite."""

import random
import re
from collections.abc import Sequence
from functools import cached_property

from pydantic import TypeAdapter

from lab.models.catalogue import find_model
from lab.models.generator import render
from lab.models.pretrained import load_tokenizer
from lab.training.rewriter.options import DraftOptions
from lab.training.rewriter.pairs import Pair, Unit, aligned, units
from lab.training.rewriter.texts import Text
from labcore.engine.completions import Endpoint, Message
from labcore.engine.errors import BadInput
from labcore.engine.rewriter import SLOT, Local, Prompt, Remote, RewriterSettings, RewriterSpec, Rules
from labcore.engine.sentences import sentence_spans
from labcore.engine.values import hash_json
from labcore.engine.writers import LocalWriter, RemoteWriter, Writer
from labcore.store.bulk import Task, bulk_map
from labcore.store.home import Home
from labcore.store.progress import Tracker

_INSTRUCTION = (
    "Say this again in your own words, as polished, formal prose. Keep every fact, number, name and qualifier, and "
    "add nothing. If it is a list of points, join them in that order. Answer with the new text alone."
)
_EXAMPLES = {
    "We didn't get much done, since about half the team was off sick.": (
        "Because about half of the team was absent due to illness, we did not accomplish a great deal."
    ),
    "- so you might want to book early\n- The place gets packed in July": (
        "You might wish to make a reservation in advance, as the venue becomes extremely crowded in July."
    ),
}
_CLAUSE_END = re.compile(r"[,;:]\s+")
_SHORTEST_POINT = 3  # words
_CHUNK_CHARACTERS = 1_000


class Drafter:
    """A stored rewriter's weights or server, or a server that is named, with a prompt for drafting."""

    def __init__(self, home: Home, name: str) -> None:
        self.bundle = None if "://" in name else find_model(home, name)
        signature = self.bundle.spec_of("rewriter", RewriterSpec).signature if self.bundle else None
        if isinstance(signature, Rules):
            raise BadInput(f'"{name}" is made of rules, and --drafter takes a language model')
        self._signature = signature or Remote(**dict(Endpoint.parse(name)))
        self.identity = self.bundle.digest if self.bundle else str(self._signature)

    @cached_property
    def _writer(self) -> Writer:
        if not isinstance(self._signature, Local):
            return RemoteWriter(self._signature, RewriterSettings(prompt=_prompt(chat=True)))
        assert self.bundle
        self.bundle.verify()
        tokenizer = load_tokenizer(self.bundle.verified_source())
        prompt = _prompt(chat=bool(tokenizer.chat_template))
        signature = self._signature.model_copy(update={"template": render(prompt, tokenizer)})
        return LocalWriter(self.bundle, signature, RewriterSettings(prompt=prompt))

    def task(self, attempts: int, seed: int) -> Task[list[str]]:
        scope = hash_json(["drafts", self.identity, _INSTRUCTION, _EXAMPLES, attempts, seed])
        return Task(lambda texts: self._draft(texts, attempts, seed), scope, TypeAdapter(list[str]), _CHUNK_CHARACTERS)

    def _draft(self, texts: Sequence[str], attempts: int, seed: int) -> list[list[str]]:
        """A draft is empty if it ran on, or if the model cannot take its text."""
        writer = self._writer
        try:
            drawn = writer.draft(texts, attempts, seed)
        except BadInput:
            return [self._draft([text], attempts, seed)[0] for text in texts] if len(texts) > 1 else [[""] * attempts]
        return [[" ".join(each.text.split()) if each.finished else "" for each in drafts] for drafts in drawn]


def given_pairs(texts: Sequence[Text], unit: Unit) -> list[Pair]:
    """From the rows that came with a draft. One that holds no prose is a pair that the gate counts as undrafted."""
    return [
        Pair(text.id, text.cluster, draft, target)
        for text in texts
        if text.draft is not None
        for draft, target in list(aligned(text.draft, text.human, unit)) or [("", "")]
    ]


def drafted_pairs(
    home: Home, texts: Sequence[Text], drafter: Drafter, unit: Unit, options: DraftOptions, seed: int, track: Tracker
) -> list[Pair]:
    """From the rows that came without. Run again after an interruption, it goes on where it was."""
    jobs, pairs = [], list[Pair]()
    for text in (text for text in texts if text.draft is None):
        targets = [text.human[start:end] for start, end in units(text.human, unit)]
        pairs += [] if targets else [Pair(text.id, text.cluster, "", "")]
        for target in targets:
            dice = random.Random(hash_json([seed, target]))
            jobs.append((text, target, reordered(target, unit, dice) if dice.random() < options.reordered else None))
    with track("Drafting", len(jobs)) as progress:
        task = drafter.task(options.attempts, seed)
        drawn = bulk_map(task, jobs, lambda job: job[2] or " ".join(job[1].split()), home.cache, progress)
        for (text, target, points), drafts in drawn:
            pairs += [Pair(text.id, text.cluster, draft, target, points is not None) for draft in drafts]
    return pairs


def reordered(text: str, unit: Unit, dice: random.Random) -> str | None:
    """A list of a paragraph's sentences, or of a sentence's clauses, in another order. None if there is none."""
    sentences = [text[start:end] for start, end in sentence_spans(text)]
    points = [" ".join(each.split()) for each in (sentences if unit == "paragraph" else _clauses(text))]
    if len(set(points)) < 2:
        return None
    shuffled = points.copy()
    while shuffled == points:
        dice.shuffle(shuffled)
    return "\n".join(f"- {point}" for point in shuffled)


def _clauses(sentence: str) -> list[str]:
    clauses = _CLAUSE_END.split(sentence.removesuffix("."))
    return clauses if all(len(each.split()) >= _SHORTEST_POINT for each in clauses) else [sentence]


def _prompt(chat: bool) -> Prompt:
    if not chat:
        shown = "".join(f"Text: {text}\nFormal: {draft}\n\n" for text, draft in _EXAMPLES.items())
        return Prompt(template=f"{_INSTRUCTION}\n\n{shown}Text: {SLOT}\nFormal:", stop=("\n",))
    messages = [Message(role="system", content=_INSTRUCTION)]
    for text, draft in _EXAMPLES.items():
        messages += [Message(role="user", content=text), Message(role="assistant", content=draft)]
    return Prompt(messages=(*messages, Message(role="user", content=SLOT)))
