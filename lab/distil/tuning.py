"""Fitting a student's own weights to a judge's soft labels."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from random import Random

import numpy as np
from sklearn.linear_model import Ridge

from guards.passages import Passage
from guards.settings import GuardSpec
from lab.distil.labelled import Labelled
from lab.judges.judge import Judge
from lab.models import making, pretrained
from lab.models.encoder import Encoder
from lab.models.head import HEAD, Head
from lab.models.probe import Features
from lab.training.features import extract
from lab.training.finetune import Lesson, fine_tune
from lab.training.trainer import Schedule
from labcore.engine.bundle import Bundle
from labcore.engine.scale import sigmoid
from labcore.engine.windows import Splitter, WindowPolicy
from labcore.store.home import Home
from labcore.store.progress import Tracker
from xray import edits

_MOST_LESSONS = 4_000
_SPOILT = 0.5  # the share of sentences that get a copy with an error
_PENALTY = 20_000.0  # on standardised features


def tuned(
    home: Home, student: Bundle, judge: Judge, labelled: Sequence[Labelled], seed: int, track: Tracker
) -> Bundle | None:
    """A classifier is fine-tuned whole. A head on a frozen backbone is fitted again, starting from what it was."""
    reader, source = student.spec_of("guard", GuardSpec).signature, student.verified_source()
    if reader.task == "meaning":
        asked = {
            question: bad
            for each in labelled
            if each.judgement
            for question, bad in zip(judge.questions(each.texts), each.judgement.bad, strict=True)
        }
    else:
        sentences = with_errors([text for each in labelled for text in each.texts], _MOST_LESSONS, seed)
        asked = dict(zip(((each,) for each in sentences), judge.rate(sentences), strict=True))
    judge.unload()
    tokenizer = pretrained.load_tokenizer(source)
    fitting = [question for question in asked if len(tokenizer(*question).input_ids) <= reader.max_tokens]
    if not (questions := Random(seed).sample(fitting, min(_MOST_LESSONS, len(fitting)))):
        return None
    if HEAD in student.manifest.source_files:
        head = refit(home, source, Head.read(source / HEAD), {each[0]: asked[each] for each in questions}, track)
        return making.store_probe(home, source, student.manifest.origin, head)
    model, good = pretrained.load_model(source), reader.labels.index(reader.good)
    lessons = [Lesson(each, sigmoid(-asked[each])) for each in questions]
    fine_tune(home, model, student.digest, tokenizer, good, lessons, Schedule(1, 3e-5, 16, seed), track)
    return making.store_tuned(home, "guard", model, tokenizer, student.manifest.origin, reader.good, student)


def with_errors(texts: Sequence[str], most: int, seed: int) -> list[str]:
    """The texts' sentences, and copies with an error, of which edited prose has too few to learn from."""
    chance = Random(seed)
    sentences = sorted({sentence.text for text in texts for sentence in Passage(text).sentences})
    kept = chance.sample(sentences, min(len(sentences), round(most / (1 + _SPOILT))))
    spoilt = (
        edits.apply(sentence, [chance.choice(found)])
        for sentence in kept[: round(_SPOILT * len(kept))]
        if (found := edits.candidates(sentence, chance.choice(edits.KINDS), seed))
    )
    return list(dict.fromkeys([*kept, *spoilt]))


def refit(home: Home, backbone: Path, start: Head, bad: dict[str, float], track: Tracker) -> Head:
    """Ridge regression on what `start` gets wrong of the judge's log-odds."""
    model, tokenizer = pretrained.load_backbone(backbone, start.depth), pretrained.load_tokenizer(backbone)
    bare = pretrained.bare_tokenizer(tokenizer)
    splitter = Splitter(bare, policy := WindowPolicy(size=pretrained.usual_window(model.config, tokenizer)))
    features = Features(Encoder(model), len(start.weights))
    windows = extract(home, features, splitter, [bare.to_str(), policy.size], list(bad), track)
    design, weight = windows.features.astype(np.float32), windows.tokens / (windows.tokens + start.prior)
    missed = -np.array(list(bad.values()))[windows.text] - (design @ start.weights.ravel() + start.offset) * weight
    centre, spread = design.mean(0), design.std(0) + 1e-6
    design -= centre
    design *= weight[:, None]
    design /= spread
    ridge = Ridge(_PENALTY, copy_X=False).fit(design, (missed - start.bias).astype(np.float32))
    change = ridge.coef_ / spread
    return replace(
        start,
        weights=(start.weights + change.reshape(start.weights.shape)).astype(np.float32),
        offset=start.offset - float(change @ centre),
        bias=start.bias + float(ridge.intercept_),
    )
