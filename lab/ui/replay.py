"""Computing a case file's findings again.

result = replay_case(home, Path("case-1f2e3d4c.html"))
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

from markupsafe import Markup

from lab.models.catalogue import BUILT_IN
from lab.ui.case import Case, current_layout
from lab.ui.desk import Desk, Opinion
from labcore.engine.bundle import Bundle
from labcore.engine.errors import BadInput, Refused, TooLarge, Unavailable
from labcore.engine.scale import Band
from labcore.engine.values import Value
from labcore.store.home import Home
from xray.evidence import attribution
from xray.evidence.examine import Evidence
from xray.evidence.spans import Mark

TOLERANCE = 1e-3  # in log-odds; other CPUs differ by about 1e-5
_MOST_BYTES = 100_000_000
_MOST_SHOWN = 20
_UNSEEN = re.compile(r"<(style|script)\b[^<]*</\1>")
_NOT_COMPARED = {"time", "version", "layout", "runtime", "cpu"}  # when and where the findings were computed


class Replay(Value):
    passed: bool
    text_sha256: str
    digest: str
    log_odds: float  # as computed now
    band: Band
    compared: int
    differences: list[str]
    notes: list[str]


def replay_case(home: Home, path: Path) -> Replay:
    content = _read(path)
    then = Case.read(content, str(path))
    others = (each for each in then.others.values() if isinstance(each, Opinion))
    opinions = [then.opinion, *(each for each in others if home.models.find(each.score.digest))]
    bundles = _find(home, {each.score.digest: each.detector for each in opinions}, then.language_model)
    desk = Desk(
        {each.detector: bundles[each.score.digest] for each in opinions},
        bundles.get(then.language_model or ""),
        _Recorded.of(then),
    )
    now = Case.of(desk, then.opinion.detector, then.text)
    compared, differences = _compare(then, now)
    if then.layout == current_layout() and then.file() != content:
        differences.append("what the page shows is not what its data says")
    elif _words_shown(then.file()) != _words_shown(content):
        differences.append("the page's words are not those that this version makes of its data: it is edited, or older")
    return Replay(
        passed=not differences,
        text_sha256=now.text_sha256,
        digest=now.opinion.score.digest,
        log_odds=now.opinion.score.log_odds,
        band=now.opinion.score.band,
        compared=compared,
        differences=differences,
        notes=list(_notes(then, now)),
    )


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(_MOST_BYTES + 1)
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None
    if len(content) > _MOST_BYTES:
        raise TooLarge(f"{path} is over {_MOST_BYTES:,} bytes, which no case file is")
    return content


def _words_shown(page: bytes) -> str:
    return Markup(_UNSEEN.sub("", page.decode(errors="replace"))).striptags()


def _find(home: Home, names: dict[str, str], language_model: str | None) -> dict[str, Bundle]:
    """By digest, since a name may have passed to another model."""
    names = names | ({language_model: "the language model"} if language_model else {})
    found = {digest: bundle for digest in names if (bundle := home.models.find(digest))}
    if missing := [(digest, name) for digest, name in names.items() if digest not in found]:
        listed = "".join(f"\n  {ascii(name)[1:-1]}, {ascii(digest)[1:13]}" for digest, name in missing)
        raise Unavailable(
            f"this case needs models that are not stored here{listed}\n"
            f"Use the store of the lab that exported it. `lab models install` builds these: {', '.join(BUILT_IN)}"
        )
    return found


@dataclass(frozen=True)
class _Recorded:
    """A language model's marks as the file has them. Its server is not asked again, but the spans are scored again."""

    name: str
    marks: Sequence[Mark]

    @classmethod
    def of(cls, case: Case) -> _Recorded | None:
        if not isinstance(case.evidence, Evidence) or case.evidence.marker == attribution.NAME:
            return None
        spans = case.evidence.spans
        if any(a > b for a, b in pairwise([0, *(edge for span in spans for edge in span.span), len(case.text)])):
            raise Refused("the case file was edited after it was exported: its spans do not fit its text")
        return cls(
            case.evidence.marker, [Mark(start=s.start, end=s.end, reason=s.reason, basis="model") for s in spans]
        )

    def mark(self, text: str) -> Sequence[Mark]:
        return self.marks


def _compare(then: Case, now: Case) -> tuple[int, list[str]]:
    failed = {name for name in then.others if name not in now.others}
    left_out: dict[str, Any] = {"others": failed} | ({} if isinstance(then.evidence, Evidence) else {"evidence": True})
    recorded, computed = (dict(_leaves("", each.model_dump(mode="json", exclude=left_out))) for each in (then, now))
    differences = [
        f"{key}: {str(recorded.get(key))[:80]} in the file, {str(computed.get(key))[:80]} now"
        for key in recorded | computed
        if not _same(recorded.get(key), computed.get(key))
    ]
    if len(differences) > _MOST_SHOWN:
        differences[_MOST_SHOWN:] = [f"and {len(differences) - _MOST_SHOWN:,} more"]
    return len(computed), differences


def _leaves(key: str, value: Any) -> Iterator[tuple[str, Any]]:
    if not isinstance(value, dict | list):
        yield key, value
        return
    for name, each in value.items() if isinstance(value, dict) else enumerate(value):
        if key == "others" or name not in _NOT_COMPARED:  # a detector can have any name
            yield from _leaves(f"{key}.{name}" if key else str(name), each)


def _same(recorded: object, computed: object) -> bool:
    if isinstance(recorded, float) and isinstance(computed, float):
        return abs(recorded - computed) <= TOLERANCE
    return recorded == computed


def _notes(then: Case, now: Case) -> Iterator[str]:
    was, here = then.opinion.provenance, now.opinion.provenance
    if (was.runtime, was.cpu) != (here.runtime, here.cpu):
        yield f"It was exported with {was.runtime} on {was.cpu}. This is {here.runtime} on {here.cpu}."
    if then.layout != now.layout:
        yield "Another version laid the page out, so its words were compared, and not its styles."
    if isinstance(now.evidence, Evidence) and now.evidence.marker != attribution.NAME:
        yield "A language model chose the spans and gave the reasons. Only their scores were computed again."
    if not isinstance(then.evidence, Evidence):
        yield "The file has no spans to compare."
    yield from (
        f"The opinion of {name} was not checked: it has none, or that model is not here."
        for name in then.others
        if name not in now.others
    )
