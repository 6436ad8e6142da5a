"""Fitting the rule-based rewriter to some human texts, and grading it against others.

report = study_style(home, ["essays.csv"], name="rules")
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Self

import numpy as np

from lab.files.options import LabelOptions, ReadOptions
from lab.models.catalogue import check_free
from lab.models.tuning import Tuning
from lab.style.alignment import Yardstick
from lab.style.fitting import fit_rates
from lab.style.gaps import Gaps
from lab.style.results import Ablation, Feature, Findings, Part, StyleReport, StyleRow
from lab.style.samples import FEATURES, Resamples, Rewrites, Sample
from lab.training.labels import Labels, Mask
from lab.training.texts import training_texts
from labcore.engine.errors import BadInput
from labcore.engine.restyle import STEPS, Rates, Step
from labcore.engine.style import Style
from labcore.stats.groups import numbered
from labcore.store.home import Home
from labcore.store.progress import Tracker, untracked
from labcore.store.runs import Runs
from testsets.examples import LABELS, Example, Label, fingerprint

RUN_ON = 100  # words to a sentence
_HELD_OUT_FOLDS = 2
_FEWEST_GROUPS = 10


def study_style(
    home: Home,
    files: Sequence[str | Path],
    name: str | None = None,
    seed: int = 0,
    *,
    exclude: Sequence[str | Path] = (),
    read: ReadOptions | None = None,
    labels: LabelOptions | None = None,
    replace: bool = False,
    command: str | None = None,
    track: Tracker = untracked,
) -> StyleReport:
    if name is not None:
        check_free(name)
    examples, truth = training_texts(home, files, exclude, read, labels, seed)
    is_held_out = truth.folds < _HELD_OUT_FOLDS
    fitting = _Texts.of("fitting", examples, truth, ~is_held_out)
    held_out = _Texts.of("held_out", examples, truth, is_held_out)

    gaps = Gaps.of(fitting.human, fitting.ai, fitting.resamples)
    rates = fit_rates(fitting.human.values, fitting.ai.values, fitting.ai_texts, gaps, seed, track)
    full, without = _rewritten(held_out, rates, seed, track)
    findings = _findings(fitting, held_out, gaps, rates, full, without, seed)

    digests = {}
    if name is not None:
        digests["rewriter"] = _store(home, name, rates, fitting.examples, replace)
        findings = findings.model_copy(update={"name": name, "digest": digests["rewriter"]})
    title = f"style of {len(examples):,} texts" + (f", as {name}" if name else "")
    run = Runs(home).record("style", title, command, digests, findings, [*fitting.rows(), *held_out.rows(full)])
    return StyleReport(**dict(findings), run=run.id)


@dataclass(frozen=True)
class _Texts:
    part: Part
    examples: list[Example]
    clusters: list[str]
    human: Sample
    ai: Sample
    resamples: Resamples

    @classmethod
    def of(cls, part: Part, every: Sequence[Example], truth: Labels, chosen: Mask) -> Self:
        examples, is_ai = list(compress(every, chosen)), truth.is_ai[chosen]
        styles, group = np.array([Style.of(each.text).vector for each in examples]), numbered(truth.clusters[chosen])
        for label, side in zip(LABELS, (~is_ai, is_ai), strict=True):
            if (count := len(set(group[side]))) < _FEWEST_GROUPS:
                raise BadInput(
                    f"only {count} independent {label} texts are in the {part.replace('_', '-')} part\n"
                    f"It takes {_FEWEST_GROUPS}: give {3 * _FEWEST_GROUPS} or more of each label. "
                    "A group, with its near copies, counts as one."
                )
        human, ai = (Sample(styles[side], group[side]) for side in (~is_ai, is_ai))
        return cls(part, examples, truth.clusters[chosen].tolist(), human, ai, Resamples(len(set(group))))

    @property
    def ai_texts(self) -> list[str]:
        return [each.text for each in self.examples if each.label == "ai"]

    @property
    def samples(self) -> dict[Label, Sample]:
        return {"human": self.human, "ai": self.ai}

    def rows(self, rewritten: Sample | None = None) -> Iterator[StyleRow]:
        styles = {label: _styles(sample) for label, sample in self.samples.items()}
        after = _styles(rewritten) if rewritten else None
        for example, cluster in zip(self.examples, self.clusters, strict=True):
            is_ai = example.label == "ai"
            yield StyleRow(
                id=example.id,
                fingerprint=fingerprint(example.text),
                label=example.label,
                part=self.part,
                cluster=cluster,
                style=next(styles["ai" if is_ai else "human"]),
                rewritten=next(after) if after and is_ai else None,
            )


def _styles(sample: Sample) -> Iterator[Style]:
    return (Style(**dict(zip(FEATURES, row, strict=True))) for row in sample.values)


def _rewritten(texts: _Texts, rates: Rates, seed: int, track: Tracker) -> tuple[Sample, dict[Step, Sample]]:
    """By the full pipeline, and with each step off."""
    variants, vectors = [rates, *map(rates.without, STEPS)], []
    with track("rewriting", len(texts.ai_texts)) as advance:
        for text in texts.ai_texts:
            vectors.append(list(map(Rewrites(text, seed).at, variants)))
            advance(1)
    full, *others = (Sample(values, texts.ai.group) for values in np.array(vectors).swapaxes(0, 1))
    return full, dict(zip(STEPS, others, strict=True))


def _findings(
    fitting: _Texts, held_out: _Texts, gaps: Gaps, rates: Rates, full: Sample, without: dict[Step, Sample], seed: int
) -> Findings:
    yardstick, parts = Yardstick(held_out.human, held_out.ai, gaps, held_out.resamples), (fitting, held_out)
    ablation = Ablation(
        full=yardstick.variant(full, full),
        without={step: yardstick.variant(sample, full) for step, sample in without.items()},
        no_pipeline=yardstick.variant(held_out.ai, full),
        other_humans=yardstick.variant(Sample(fitting.human.values, None), full),
    )
    length = FEATURES.index("words_per_sentence")
    return Findings(
        seed=seed,
        texts={each.part: {label: len(sample.values) for label, sample in each.samples.items()} for each in parts},
        run_on={label: sum((p.samples[label].values[:, length] > RUN_ON).sum() for p in parts) for label in LABELS},
        rates=rates,
        features=dict(_features(held_out, full, gaps, yardstick)),
        ablation=ablation,
        mendable=yardstick.alignment(full, gaps.weights * [gaps.kind(each) == "mendable" for each in FEATURES]),
        # Alignment is never below 0, so chance alone lifts it above no pipeline's. Distance can go either way.
        beats_no_pipeline=ablation.no_pipeline.added_distance.low > 0,
    )


def _features(texts: _Texts, full: Sample, gaps: Gaps, yardstick: Yardstick) -> Iterator[tuple[str, Feature]]:
    means = [texts.resamples.of(sample.mean) for sample in (texts.human, texts.ai, full)]
    for column, name in enumerate(FEATURES):
        human, ai, rewritten = (texts.resamples.estimate(each[:, column], least=0) for each in means)
        feature = Feature(
            cohens_d=gaps.d[name],
            weight=gaps.weights[column],
            gap=gaps.kind(name),
            human=human,
            ai=ai,
            rewritten=rewritten,
            alignment=yardstick.alignment(full, np.eye(len(FEATURES))[column]),
            ks_before=yardstick.ks_test(texts.ai, column),
            ks_after=yardstick.ks_test(full, column),
        )
        yield name, feature


def _store(home: Home, name: str, rates: Rates, examples: Sequence[Example], replace: bool) -> str:
    from lab.models.making import store_rules

    bundle = store_rules(home, rates, Tuning(trained=frozenset(fingerprint(each.text) for each in examples)))
    home.models.names.point(name, bundle.digest, replace)
    return bundle.digest
