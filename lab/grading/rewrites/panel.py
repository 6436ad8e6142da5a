"""All who judge a rewrite: the large judges, the rules of fact, and any language models that the user names."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

from guards.facts import differences
from guards.passages import Passage
from guards.reasons import Reason
from guards.settings import Task
from guards.unchanged import hidden_changes
from lab.grading.rewrites.fact_judges import FactJudges, Said, agreed, verdict
from lab.grading.rewrites.figures import FactVerdict
from lab.judges.finding import find_judge
from lab.judges.judge import Judge, Judgement, TextPair
from lab.judges.settings import JudgeSpec
from lab.models.catalogue import find_model
from labcore.engine.detector import Failure
from labcore.engine.errors import BadInput, Unavailable
from labcore.store.home import Home
from labcore.store.progress import Tracker

log = logging.getLogger(__name__)

_OF_QUALIFIERS = ("qualifier", "claim")
_NO_READABILITY = (
    "Readability is not graded, since no judge of it is stored. "
    "Train one with `lab train judge`, or add one with `lab models add --kind judge`."
)


@dataclass(frozen=True)
class Opinion:
    meaning_kept: bool
    readable: bool | None
    facts_kept: bool
    qualifiers_kept: bool
    fact_judges: FactVerdict | None
    findings: tuple[str, ...]


class Panel:
    def __init__(
        self, home: Home, judges: Sequence[str], fact_judges: Sequence[str], cache: bool, track: Tracker
    ) -> None:
        self.fact_judges = FactJudges(fact_judges, home.cache if cache else None) if fact_judges else None
        self.names = _by_task(home, judges)
        self.judges = {
            task: Judge(home, find_model(home, name), cache=cache, track=track) for task, name in self.names.items()
        }
        self.notes = [] if "readability" in self.names else [_NO_READABILITY]
        self.said: dict[TextPair, list[Said]] = {}
        self._track = track

    def opinions(self, pairs: Sequence[TextPair]) -> dict[TextPair, Opinion]:
        """Every edit is judged, however small, since one word can turn a claim round. What cannot be read fails."""
        edited = [pair for pair in dict.fromkeys(pairs) if pair[0] != pair[1]]
        if self.fact_judges:  # first, since a server is the likeliest to fail
            self.said = self.fact_judges.ask(edited, self._track)
        labels = {task: self._labels(task, edited) for task in self.judges}
        opinions = {}
        for pair in pairs:
            own = {task: _objections(labels[task].get(pair)) for task in labels}
            broken, said = _broken_facts(*pair), self.said.get(pair)
            by_models = (verdict(said) if said else "kept") if self.fact_judges else None
            findings = [f"{task}: {each}" for task in own for each in own[task]]
            findings += [f"rules: {each.message}" for each in broken]
            if said and by_models != "kept":
                findings.append(f"fact judges: {', '.join(agreed(said)) or by_models}")
            opinions[pair] = Opinion(
                meaning_kept=not own["meaning"],
                readable=not own["readability"] if "readability" in own else None,
                facts_kept=all(each.kind in _OF_QUALIFIERS for each in broken),
                qualifiers_kept=not any(each.kind in _OF_QUALIFIERS for each in broken),
                fact_judges=by_models,
                findings=tuple(dict.fromkeys(findings)),
            )
        return opinions

    def _labels(self, task: Task, pairs: Sequence[TextPair]) -> dict[TextPair, Judgement | Failure]:
        labels = self.judges[task].label(pairs)
        self.judges[task].unload()
        if unread := [each.error for each in labels if isinstance(each, Failure)]:
            self.notes.append(
                f"The judge of {task} could not read {len(unread):,} rewrites, which count as failures: {unread[0]}"
            )
        return dict(zip(pairs, labels, strict=True))


def _by_task(home: Home, given: Sequence[str]) -> dict[Task, str]:
    names: dict[Task, str] = {}
    for name in given:
        task = find_model(home, name).spec_of("judge", JudgeSpec).signature.task
        if names.setdefault(task, name) != name:
            raise BadInput(f"{names[task]} and {name} both judge {task}. Name one of them.")
    names.setdefault("meaning", find_judge(home, "meaning", names.get("meaning"))[0])
    try:
        names.setdefault("readability", find_judge(home, "readability", names.get("readability"))[0])
    except Unavailable:
        log.warning(_NO_READABILITY)
    return dict(sorted(names.items()))


def _objections(label: Judgement | Failure | None) -> list[str]:
    if isinstance(label, Failure):
        return [label.error]
    return [reason.message for reason in label.reasons] if label else []


def _broken_facts(source: str, rewrite: str) -> list[Reason]:
    if source == rewrite:
        return []
    try:
        old, new = Passage(source), Passage(rewrite)
    except BadInput as error:
        return [Reason(kind=kind, message=str(error)) for kind in ("error", "qualifier")]
    return [*differences(old.facts, new.facts), *(each for each in hidden_changes(old, new) if each.kind == "symbol")]
