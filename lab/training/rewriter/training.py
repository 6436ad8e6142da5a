"""Training a rewriter, from files to a bundle.

trained = train_rewriter(home, "round-one", ["human.jsonl"], RewriterOptions(reward="blind"), exclude=["essays"])
"""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

import torch

from guards.loading import load_guard
from lab.files.options import ReadOptions
from lab.models.catalogue import check_before_training, find_model
from lab.models.making import store_tuned
from lab.models.prompts import changed_settings
from lab.models.settings_file import Overrides
from lab.models.tuning import Tuning
from lab.training.rewriter.drafting import Drafter, drafted_pairs, given_pairs
from lab.training.rewriter.gate import Gate, gate_yield
from lab.training.rewriter.ladder import FEWEST_CLUSTERS, Ladder, held_out
from lab.training.rewriter.options import STAGES, Columns, RewriterOptions
from lab.training.rewriter.pairs import Pair
from lab.training.rewriter.policy import Checkpoint, Policy
from lab.training.rewriter.results import Cause, PairRow, TrainedRewriter, Training, Yield
from lab.training.rewriter.rewards import Reward
from lab.training.rewriter.stages import Stages
from lab.training.rewriter.texts import Text, read_texts
from labcore.engine.blocks import prose_spans
from labcore.engine.bundle import Bundle
from labcore.engine.detector import Detector
from labcore.engine.errors import BadInput, Refused
from labcore.engine.hardware import cores
from labcore.engine.rewriter import Local, RewriterSpec
from labcore.stats.resampling import FEWEST_GROUPS
from labcore.store.home import Home
from labcore.store.progress import Tracker, untracked
from labcore.store.runs import Runs
from serving.rewriting.rewriter import require_meaning
from testsets.examples import fingerprint

log = logging.getLogger(__name__)


def train_rewriter(
    home: Home,
    name: str,
    files: Sequence[str | Path],
    options: RewriterOptions | None = None,
    *,
    exclude: Sequence[str | Path] = (),
    read: ReadOptions | None = None,
    columns: Columns | None = None,
    replace: bool = False,
    command: str | None = None,
    track: Tracker = untracked,
) -> TrainedRewriter:
    """Run again after an interruption, it goes on where it was."""
    options = options or RewriterOptions()
    _check(home, name, options, replace)
    texts = read_texts(home, files, exclude, read or ReadOptions(), columns or Columns())
    start, drafter = find_model(home, options.start), _drafter(home, texts, options)
    detector = find_model(home, options.detector or "starter") if options.reward == "detector" else None
    policy, reward = _policy(start, Overrides.read(options.settings)), _reward(home, options.guards, detector)

    torch.set_num_threads(cores())
    pairs = given_pairs(texts, policy.settings.unit)
    if drafter:
        pairs += drafted_pairs(home, texts, drafter, policy.settings.unit, options.drafting, options.seed, track)
    causes = Gate(reward, policy.fits, options.gate).judge(pairs, home.cache, track)
    gate, accepted = gate_yield(pairs, causes), [pair for pair, cause in zip(pairs, causes, strict=True) if not cause]
    train, dev = _split(accepted, gate, options)

    ladder = Ladder(home, reward, dev, policy.settings.candidates, options.seed, track)
    ladder.measure(policy.start, _policy(start, Overrides()))
    best = _climb(Stages(home, policy, reward, train, options, track), ladder)

    tuning = _tuning(texts, [*train, *dev], start, drafter, detector)
    model, origin = best.merged(), start.manifest.origin
    bundle = store_tuned(home, "rewriter", model, policy.tokenizer, origin, settings=policy.settings, tuning=tuning)
    home.models.names.point(name, bundle.digest, replace)
    result = Training(
        name=name,
        digest=bundle.digest,
        path=bundle.path,
        reward=options.reward,
        unit=policy.settings.unit,
        seed=options.seed,
        gate=gate,
        pairs={"train": len(train), "dev": len(dev)},
        ladder=tuple(ladder.rungs.values()),
        chosen=ladder.rungs[best].label,
        detectors=tuple(sorted(tuning.detectors)),
    )
    digests = {"rewriter": bundle.digest, "start": start.digest} | ({"drafter": drafter.identity} if drafter else {})
    digests |= {f"guard {guard.digest[:12]}": guard.digest for guard in reward.guards}
    digests |= {"detector": detector.digest} if detector else {}
    title = f"{name} from {options.start}, {options.reward} reward"
    run = Runs(home).record("rewriter-training", title, command, digests, result, _rows(pairs, causes, train, dev))
    return TrainedRewriter(**dict(result), run=run.id)


def _climb(stages: Stages, ladder: Ladder) -> Checkpoint:
    """Each stage starts from the best checkpoint so far."""
    best = stages.policy.start
    for stage in stages.options.stages:
        for checkpoint in stages.run(stage, best):
            ladder.measure(checkpoint, stages.policy)
        best = ladder.best
    if (gain := ladder.rungs[best].gain).high < 0:
        raise Refused(
            f"every checkpoint is worse on dev than {stages.options.start}, the best by {gain}, so none was kept"
        )
    if gain.low <= 0:
        log.warning("No checkpoint is clearly better on dev than %s is.", stages.options.start)
    return best


def _check(home: Home, name: str, options: RewriterOptions, replace: bool) -> None:
    check_before_training(home, name, replace)
    if not options.stages or list(options.stages) != [stage for stage in STAGES if stage in options.stages]:
        raise BadInput(f"--stages takes one or more of {','.join(STAGES)}, in that order")
    if options.detector and options.reward == "blind":
        raise BadInput("a blind run sees no detector. Leave out --detector, or pass --reward detector.")
    if options.samples < 2 or options.dev < FEWEST_GROUPS:
        raise BadInput(f"--samples must be 2 or more, and --dev {FEWEST_GROUPS} or more")
    if not (0 <= options.gate.most_reuse <= 1 and 0 <= options.drafting.reordered <= 1 and options.gate.margin >= 0):
        raise BadInput("--most-reuse and --reordered must be from 0 to 1, and --gate-margin 0 or more")
    for stage in options.stages:
        if not 0 < options.plan(stage).learning_rate < 1:
            raise BadInput(f"--{stage}-rate must be between 0 and 1")


def _policy(start: Bundle, overrides: Overrides) -> Policy:
    spec = start.spec_of("rewriter", RewriterSpec)
    if not isinstance(spec.signature, Local):
        raise BadInput("--from takes a rewriter whose weights the lab runs itself, and this one is a server or rules")
    settings = changed_settings(
        overrides, spec.settings.model_dump(exclude={"fixed_qualifiers"})
    )  # which no stage rewards
    return Policy(start, spec.signature, settings)


def _reward(home: Home, names: Sequence[str], detector: Bundle | None) -> Reward:
    guards = [load_guard(find_model(home, name)) for name in dict.fromkeys(names)]
    guards.sort(key=lambda guard: guard.classifier.reader.task != "meaning")
    require_meaning(guard.classifier.reader for guard in guards)
    return Reward(guards, Detector.load(detector) if detector else None)


def _drafter(home: Home, texts: Sequence[Text], options: RewriterOptions) -> Drafter | None:
    if any(text.draft is None for text in texts):
        return Drafter(home, options.drafting.drafter or options.start)
    if options.drafting != RewriterOptions.drafting:
        raise BadInput("every row has its draft, so --drafter, --attempts and --reordered have nothing to do")
    return None


def _split(accepted: Sequence[Pair], gate: Yield, options: RewriterOptions) -> tuple[list[Pair], list[Pair]]:
    causes = "".join(f"\n  {cause}: {rate}" for cause, rate in gate.rejected.items())
    said = f"accepted {gate.accepted} of the pairs{causes}"
    clusters = len({pair.cluster for pair in accepted})
    train, dev = held_out(accepted, options.dev, options.seed)
    if clusters < FEWEST_CLUSTERS or not train:
        raise Refused(
            f"the gate {said}\nTraining takes pairs from {FEWEST_CLUSTERS} or more unrelated texts, and these are from "
            f"{clusters}. Give more texts, or name a stronger --drafter."
        )
    log.info("The gate %s\nTraining on %d pairs, with %d in dev.", said, len(train), len(dev))
    return train, dev


def _tuning(
    texts: Sequence[Text], used: Sequence[Pair], start: Bundle, drafter: Drafter | None, detector: Bundle | None
) -> Tuning:
    """What the starting rewriter saw still counts, and so do the detectors that shaped the drafter."""
    before, clusters = Tuning.of(start), {pair.cluster for pair in used}
    whole = [each for text in texts if text.cluster in clusters for each in (text.human, text.draft) if each]
    whole += [text[start:end] for text in whole for start, end in prose_spans(text)]
    parts = (each for pair in used for each in (pair.draft, pair.target))
    detectors = before.detectors | (Tuning.of(drafter.bundle).detectors if drafter and drafter.bundle else set())
    return Tuning(
        trained=before.seen | set(map(fingerprint, [*whole, *parts])),
        detectors=detectors | ({detector.parts.weights} if detector else set()),
    )


def _rows(
    pairs: Sequence[Pair], causes: Sequence[Cause | None], train: Sequence[Pair], dev: Sequence[Pair]
) -> Iterator[PairRow]:
    parts = dict.fromkeys(train, "train") | dict.fromkeys(dev, "dev")
    for pair, cause in zip(pairs, causes, strict=True):
        part = None if cause else parts.get(pair)
        yield PairRow(
            id=pair.id, draft=pair.draft, target=pair.target, reordered=pair.reordered, rejected=cause, part=part
        )
