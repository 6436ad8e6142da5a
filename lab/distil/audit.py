"""How far a judge or a guard can be trusted: against people's labels, and against planted changes.

found = audit(home, "meaning-judge", "paws.jsonl")
"""

from collections.abc import Callable, Sequence
from pathlib import Path
from random import Random

from guards.settings import Task
from lab.distil.checking import Checker
from lab.distil.labelled import Labelled, label
from lab.distil.planted import PLANTERS, plant
from lab.distil.trials import rate
from lab.files.options import PairOptions, ReadOptions
from lab.files.pairs import open_pairs
from lab.judges.judge import Judge, TextPair
from lab.models.catalogue import find_model
from labcore.engine.errors import BadInput
from labcore.engine.values import Value
from labcore.stats.rates import Rate
from labcore.store.home import Home
from labcore.store.progress import Tracker, untracked

Objects = Callable[[Sequence[TextPair]], list[bool | None]]
"""Whether a model objects to each pair, or None where it could not read it."""

_USUAL_LABELS: dict[Task, list[str]] = {"meaning": ["meaning_kept"], "readability": ["reads_well"]}


class Audit(Value):
    name: str
    digest: str
    task: Task
    catch: Rate | None  # of the pairs that the labels fail
    false_reject: Rate | None
    planted: dict[str, Rate | None]  # caught
    notes: list[str]


def audit(
    home: Home,
    name: str,
    file: str | Path,
    *,
    labels: str | None = None,
    sample: int = 300,
    planted: int = 30,
    seed: int = 0,
    read: ReadOptions | None = None,
    columns: PairOptions | None = None,
    cache: bool = True,
    track: Tracker = untracked,
) -> Audit:
    """On up to `sample` of the file's labelled pairs, and on `planted` of its sources for each kind of change."""
    left_out: list[str] = []
    with open_pairs(file, read, columns) as pairs:
        digest, task, objects = _model(home, name, cache, track)
        column = pairs.table.column(labels, _USUAL_LABELS[task])
        sources = sorted({pair.source for pair in pairs if pair.source.strip()})
        has_labels = labels or (column and any(pair.row.cells.get(column) not in (None, "") for pair in pairs))
        labelled = label(pairs, str(column), left_out) if has_labels else []
    drawn = Random(seed).sample(labelled, min(sample, len(labelled)))
    said = objects([each.texts for each in drawn])
    left_out += [
        f"{each.pair.row.where}: the model cannot read it" for each, s in zip(drawn, said, strict=True) if s is None
    ]
    answered: list[Labelled] = [each for each, own in zip(drawn, said, strict=True) if own is not None]
    hits = [own for own in said if own is not None]
    caught = {kind: _caught(objects, plant(each, sources, planted, seed)) for kind, each in PLANTERS[task].items()}
    if not (answered or any(caught.values())):
        raise BadInput(f"{file} has no labelled pair, and no source that a change can be planted in")
    notes = [f"{len(left_out):,} rows were left out. The first is {left_out[0]}"] if left_out else []
    return Audit(
        name=name,
        digest=digest,
        task=task,
        catch=rate(hits, answered, failed=True),
        false_reject=rate(hits, answered, failed=False),
        planted=caught,
        notes=notes if has_labels else ["The file has no labels. A column of them can be named with --labels."],
    )


def _model(home: Home, name: str, cache: bool, track: Tracker) -> tuple[str, Task, Objects]:
    bundle = find_model(home, name)
    if bundle.manifest.kind == "judge":
        judge = Judge(home, bundle, cache=cache, track=track)
        return bundle.digest, judge.spec.signature.task, judge.fails
    checker = Checker(home, [name], cache=cache)

    def checked(pairs: Sequence[TextPair]) -> list[bool | None]:
        with track("Checking", len(pairs)) as progress:
            return checker.rejects(pairs, progress)

    return bundle.digest, checker.guards[name].classifier.reader.task, checked


def _caught(objects: Objects, planted: dict[str, str]) -> Rate | None:
    said = [each for each in objects(list(planted.items())) if each is not None]
    return Rate.of(sum(said), len(said)) if said else None
