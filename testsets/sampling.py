"""Drawing dev and test splits: stratified, apart from each other, and the same whatever order the rows came in."""

import hashlib
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, get_args

from pydantic import Field

from labcore.engine.errors import BadInput
from labcore.engine.normalisation import TOKENISED_SPACE
from labcore.engine.values import Value
from testsets.examples import LABELS, Example, Examples, Label, fingerprint
from testsets.near_copies import Ties

Split = Literal["dev", "test"]
Length = Literal["short", "medium", "long"]
Stratum = tuple[Length, Label | None]
SPLITS: tuple[Split, ...] = get_args(Split)
LENGTHS: tuple[Length, ...] = get_args(Length)

_TOKENISED_SPACE = re.compile(TOKENISED_SPACE)


class Request(Value):
    dev: int = Field(ge=0)
    test: int = Field(ge=0)
    seed: int = 0
    medium_from: int = Field(default=100, ge=2, description="Words.")
    long_from: int = 300
    repair_spacing: bool = True

    def length(self, text: str) -> Length:
        count = len(text.split())
        return "short" if count < self.medium_from else "medium" if count < self.long_from else "long"

    def describe(self, length: Length) -> str:
        low, high = self.medium_from, self.long_from
        return {"short": f"under {low}", "medium": f"{low} to {high - 1}", "long": f"{high} or more"}[length] + " words"


@dataclass(frozen=True)
class Drawn:
    example: Example  # with its spacing repaired
    original: str
    length: Length
    cluster: str  # shared by the rows that a group or a near copy ties together


class Supply(Value):
    rows: int
    repeats: int = Field(description="Rows with the same words as another.")
    contradictions: int = Field(description="Texts with both labels, which were left out.")
    excluded: int = Field(description="Rows that would have been considered, but for an --exclude.")


class _Ticket(NamedTuple):
    """A row's place in the draw. It comes from the seed and the row's content, never from its position."""

    rank: bytes
    tie_break: bytes
    position: int
    stratum: Stratum
    group: str | None


def draw(
    examples: Examples, request: Request, exclude: Examples, spent: frozenset[str] = frozenset()
) -> tuple[dict[Split, list[Drawn]], Supply]:
    """`spent` holds the fingerprints of more texts to leave out, where the texts themselves are not at hand."""
    queues, supply = _queue(examples(), request, spent)
    quotas = {split: _quotas(getattr(request, split), {label for _, label in queues}) for split in SPLITS}
    wanted = quotas["dev"] + quotas["test"]
    # Only the front of each queue is compared for near copies. It is lengthened until it fills the request.
    spare = 1.5
    while True:
        front = {t.position: t for s, count in wanted.items() for t in queues[s][: int(spare * count) + 20]}
        pool = _cluster(*_load(examples(), front), exclude, request)
        splits = _fill(pool, quotas)
        lacking = wanted - Counter(_stratum(row) for rows in splits.values() for row in rows)
        if not lacking:
            return splits, supply.model_copy(update={"excluded": supply.excluded + len(front) - len(pool)})
        if all(len(queues[stratum]) <= spare * wanted[stratum] + 20 for stratum in lacking) or any(
            len(queues[stratum]) < wanted[stratum] for stratum in lacking
        ):
            raise _shortage(lacking, wanted, queues, request, len({row.cluster for row in pool}), examples)
        spare *= 4


def _repaired(text: str, request: Request) -> str:
    return _TOKENISED_SPACE.sub("", text) if request.repair_spacing else text


def _queue(
    examples: Iterable[Example], request: Request, spent: frozenset[str]
) -> tuple[Mapping[Stratum, list[_Ticket]], Supply]:
    tickets: dict[str, _Ticket] = {}
    contradicted: set[str] = set()
    rows = 0
    for rows, example in enumerate(examples, 1):
        key = fingerprint(example.text)
        content = [example.id, example.text, example.group, example.columns]
        ticket = _Ticket(
            hashlib.sha256(f"{request.seed} {key}".encode()).digest()[:8],
            hashlib.sha256(json.dumps(content, sort_keys=True).encode()).digest()[:8],
            rows,
            (request.length(_repaired(example.text, request)), example.label),
            example.group,
        )
        earlier = tickets.get(key, ticket)
        if earlier.stratum[1] != example.label:
            contradicted.add(key)
        tickets[key] = min(earlier, ticket, key=lambda each: each.tie_break)
    queues: dict[Stratum, list[_Ticket]] = defaultdict(list)
    for ticket in sorted(ticket for key, ticket in tickets.items() if key not in contradicted and key not in spent):
        queues[ticket.stratum].append(ticket)
    if not queues:
        raise BadInput("no text is left to draw from: each is empty, is excluded, or has both labels")
    excluded = len(spent & tickets.keys())
    return queues, Supply(rows=rows, repeats=rows - len(tickets), contradictions=len(contradicted), excluded=excluded)


def _quotas(size: int, present: set[Label | None]) -> Counter[Stratum]:
    """Dealt round, so that neither the lengths nor the labels differ by more than one."""
    labels = [label for label in LABELS if label in present]
    return Counter((LENGTHS[turn % 3], labels[turn % len(labels)]) for turn in range(size))


def _load(examples: Iterable[Example], front: Mapping[int, _Ticket]) -> tuple[list[Example], list[Example]]:
    """The candidates in order, and the rest of their groups, through which they may be tied to others."""
    groups = {ticket.group for ticket in front.values()} - {None}
    found, mates = {}, []
    for position, example in enumerate(examples, 1):
        if position in front:
            found[front[position]] = example
        elif example.group in groups:
            mates.append(Example(None, example.text, group=example.group))
    return [found[ticket] for ticket in sorted(found)], mates


def _cluster(pool: Sequence[Example], mates: Sequence[Example], exclude: Examples, request: Request) -> list[Drawn]:
    """The candidates that no exclusion touches, each with its cluster."""
    index = Ties([*pool, *mates])
    barred = {cluster for other in exclude() for cluster in index.touched_by(other)}
    return [
        Drawn(replace(example, text=text), example.text, request.length(text), fingerprint(pool[cluster].text))
        for example, cluster in zip(pool, index.clusters, strict=False)
        if cluster not in barred
        for text in [_repaired(example.text, request)]
    ]


def _stratum(row: Drawn) -> Stratum:
    return row.length, row.example.label


def _fill(pool: Sequence[Drawn], quotas: Mapping[Split, Counter[Stratum]]) -> dict[Split, list[Drawn]]:
    """Give each cluster to the split that needs it more, and let each split take its rows from its own."""
    offers: dict[str, Counter[Stratum]] = defaultdict(Counter)
    for row in pool:
        offers[row.cluster][_stratum(row)] += 1
    supply = Counter(map(_stratum, pool))
    held: dict[Split, Counter[Stratum]] = {split: Counter() for split in SPLITS}
    owner: dict[str, Split] = {}
    # Single rows come last, and even things out.
    for cluster, offer in sorted(offers.items(), key=lambda item: -item[1].total()):
        owner[cluster] = max(SPLITS, key=lambda split: _need(offer, held[split], quotas[split], supply))
        held[owner[cluster]] += offer
    return {split: _take([row for row in pool if owner[row.cluster] == split], quotas[split]) for split in SPLITS}


def _take(rows: Sequence[Drawn], quota: Counter[Stratum]) -> list[Drawn]:
    """Every cluster's first row of a label goes before any cluster's second, since independent rows tell more."""
    seen: Counter[tuple[str, Label | None]] = Counter()
    turns = []
    for place, row in enumerate(rows):
        seen[row.cluster, row.example.label] += 1
        turns.append((seen[row.cluster, row.example.label], place))
    room, taken = quota.copy(), []
    for _, place in sorted(turns):
        if room[_stratum(rows[place])]:
            room[_stratum(rows[place])] -= 1
            taken.append(place)
    return [rows[place] for place in sorted(taken)]


def _need(
    offer: Counter[Stratum], held: Counter[Stratum], quota: Counter[Stratum], supply: Counter[Stratum]
) -> tuple[float, float]:
    """First how much of the offer is still wanted, scarce strata counting more, then how little is held."""
    strata = [stratum for stratum in offer if quota[stratum]]
    unfilled = {stratum: 1 - held[stratum] / quota[stratum] for stratum in strata}
    wanted = sum(min(offer[s], max(0, quota[s] - held[s])) * unfilled[s] / supply[s] for s in strata)
    return wanted, sum(unfilled.values()) if strata else -float("inf")


def _shortage(
    lacking: Counter[Stratum],
    wanted: Counter[Stratum],
    queues: Mapping[Stratum, Sequence[_Ticket]],
    request: Request,
    clusters: int,
    examples: Examples,
) -> BadInput:
    lines = [
        f"  {length} {label} ({request.describe(length)}): short by {count:,}; "
        f"it takes {wanted[length, label]:,}, and the files have {len(queues[length, label]):,} distinct"
        for (length, label), count in sorted(lacking.items())
    ]
    sizes = sorted(len(each.text.split()) for each in examples())
    medium, long = sizes[len(sizes) // 3], sizes[2 * len(sizes) // 3]
    advice = (
        f"Groups and near copies tie the candidates into {clusters:,} clusters, each of which goes to one split.\n"
        f"Add texts, ask for fewer, or move the edges: --medium-from {medium} --long-from {long} cuts these in thirds."
    )
    return BadInput("\n".join(["the files cannot fill this set", *lines, advice]))
