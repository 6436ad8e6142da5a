"""What must be on record before a promotion. A run counts only if it names the digest that is being promoted."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from pydantic import BaseModel

from guards.settings import GuardSpec
from labcore.engine.bundle import Bundle
from labcore.engine.errors import BadInput, Refused
from labcore.engine.rewriter import Local, RewriterSpec
from labcore.stats.paired import Paired
from labcore.stats.rates import Estimate, Rate
from labcore.store.home import Home
from labcore.store.project import Gates
from labcore.store.runs import Run, Runs
from serving.manifest import Backing, Manifest, Pipeline
from testsets.examples import LABELS
from testsets.sets import Sets

_FEWEST_CHANGED = 30  # paragraphs; two rewriters that change next to nothing agree, and that shows nothing


class _Graded(BaseModel):
    label: str
    correct: bool
    cluster: str
    fingerprint: str


class _Side(BaseModel):
    guards: frozenset[str]
    changed: Rate


class _Rewriters(Paired, extra="ignore"):
    """A comparison of two."""

    a: _Side
    b: _Side
    served: dict[str, Paired]


@dataclass(frozen=True)
class Finding:
    passed: bool
    says: str
    runs: tuple[str, ...] = ()


@dataclass
class Case:
    home: Home
    gates: Gates
    pipelines: Mapping[str, Pipeline]
    bundles: Mapping[str, Bundle]
    names: Mapping[str, str]
    live: Manifest | None
    promoted: Manifest | None  # the last one, which may never have been deployed

    def backing(self, waivers: Mapping[str, str]) -> list[Backing]:
        """Refuses unless every gate that is set passes, or is waived."""
        checks: dict[str, tuple[object, Callable[[], Iterator[Finding]]]] = {
            "parity": (self.gates.parity, self._parity),
            "test_set": (self.gates.test_set, self._graded),
            "margin": (self.gates.margin is not None, self._no_loss),
            "guards_certified": (self.gates.guards_certified, self._certified),
            "quantised": (self._quantised, self._as_good_as_original),
        }
        chosen = {gate: check for gate, (is_set, check) in checks.items() if is_set}
        if unknown := waivers.keys() - chosen.keys():
            raise BadInput(f"no gate named {', '.join(unknown)} is set. Those that are: {', '.join(chosen) or 'none'}")
        backing = [
            Backing(
                gate=gate, passed=f.passed, finding=f.says, runs=f.runs, waived=None if f.passed else waivers.get(gate)
            )
            for gate, check in chosen.items()
            for f in check()
        ]
        if refused := [f"{each.gate}: {each.finding}" for each in backing if not (each.passed or each.waived)]:
            advice = '\nA gate can be waived with --waive "GATE=REASON", which the manifest keeps.'
            raise Refused("\n  ".join(["the promotion was refused", *refused]) + advice)
        return backing

    def _parity(self) -> Iterator[Finding]:
        """Only the live release has a log to replay. The last replay is the one that counts."""
        live = self.live and self.live.pipelines[self.live.default].detector
        subjects = {live: f"the live {self.live.models[live].name}"} if self.live and live else self._detectors
        for digest, name in subjects.items():
            replays = [run for run in self._runs if run.kind == "parity" and run.digests["detector"] == digest]
            if not replays:
                yield Finding(False, f"no log has been replayed against {name} ({digest[:12]}): run `lab parity`")
            else:
                result, runs = replays[-1].result, (replays[-1].id,)
                passed = result["passed"] or result["cause"] == "the fast path"  # which production never takes
                outcome = "passed" if passed else f"failed ({result['cause']})"
                yield Finding(passed, f"{name} {outcome} on {result['gated']:,} records", runs)

    def _graded(self) -> Iterator[Finding]:
        for digest, name in self._detectors.items():
            if run := self._grade(digest):
                yield Finding(True, f"{name} was graded on {self._split}", (run.id,))
            else:
                yield Finding(False, f"{name} ({digest[:12]}) has not been graded on {self._split}")

    def _no_loss(self) -> Iterator[Finding]:
        """Each pipeline against its namesake, and against the default, whose users it may take over."""
        if not (current := self.live or self.promoted):
            yield Finding(False, "there is no current release to compare with")
            return
        pairs = {
            (current.pipelines[rival].detector, pipeline.detector)
            for name, pipeline in self.pipelines.items()
            for rival in (name, current.default)
            if rival in current.pipelines
        }
        for old, new in sorted(pairs):
            before, after, rival = self._grade(old), self._grade(new), current.models[old].name
            if old == new:
                yield self._unchanged(current, self.names[new])
            elif before and after:
                yield from self._compare(before, after, f"{self.names[new]} against {rival}")
            else:
                yield Finding(False, f"{self.names[new]} and {rival} ({old[:12]}) must both be graded on {self._split}")

    def _unchanged(self, current: Manifest, name: str) -> Finding:
        """Promoting twice must not turn a waiver into a pass."""
        if self.live:
            return Finding(True, f"{name} is live already")
        earlier = [each for each in current.backed_by if isinstance(each, Backing) and each.gate == "margin"]
        passed = bool(earlier) and all(each.passed for each in earlier)
        says = f"{name} is in the last manifest, which {'passed' if passed else 'did not pass'} this gate"
        return Finding(passed, says, tuple(dict.fromkeys(run for each in earlier for run in each.runs)))

    def _compare(self, before: Run, after: Run, title: str) -> Iterator[Finding]:
        old, new = ({row.fingerprint: row for row in self._rows(run)} for run in (before, after))
        margin = self.gates.margin or 0
        for label in LABELS:
            if not (rows := [row for row in old.values() if row.label == label]):
                yield Finding(False, f"{self._split} has no {label} texts")
                continue
            right = [row.correct for row in rows], [new[row.fingerprint].correct for row in rows]
            change = Paired.of(*right, [row.cluster for row in rows]).difference
            says = f"{title}: {change:+.1%} right of {len(rows):,} {label} texts, with a margin of {margin:.1%}"
            yield _within(margin, change, says, "texts", before.id, after.id)

    def _certified(self) -> Iterator[Finding]:
        guards = sorted({digest for pipeline in self.pipelines.values() for digest in pipeline.guards})
        if not guards:
            yield Finding(False, "no pipeline has a guard")
        for digest in guards:  # a certificate is one of a guard's settings, so its digest covers it
            if catch := self.bundles[digest].spec_of("guard", GuardSpec).certified_catch:
                says = f"{self.names[digest]} catches at least {catch:.1%}, and {self.gates.least_catch:.1%} is asked"
                yield Finding(catch >= self.gates.least_catch, says)
            else:
                yield Finding(False, f"{self.names[digest]} ({digest[:12]}) is not certified")

    def _as_good_as_original(self) -> Iterator[Finding]:
        """Behind the pipeline's own guards, since others could hide what it gets wrong. The last comparison counts."""
        for copy, original, guards in self._quantised:
            runs = (run for run in reversed(self._runs) if run.kind == "rewriter comparison")
            own = (run for run in runs if {run.digests["a"], run.digests["b"]} == {copy, original})
            found = ((run, _Rewriters.model_validate(run.result)) for run in own)
            if last := next(((run, each) for run, each in found if each.a.guards == each.b.guards == guards), None):
                yield from self._within_margin(self.names[copy], *last, copy_is_b=last[0].digests["b"] == copy)
            else:
                yield Finding(
                    False,
                    f"{self.names[copy]} is a quantised copy of {original[:12]}, and has not been compared with it: "
                    "run `lab grade --rewriter` on both, behind this pipeline's guards, then `lab compare`",
                )

    def _within_margin(self, name: str, run: Run, found: _Rewriters, copy_is_b: bool) -> Iterator[Finding]:
        margin = self.gates.quantised_margin
        if (changed := (found.a if copy_is_b else found.b).changed.hits) < _FEWEST_CHANGED:
            says = (
                f"too few paragraphs to tell: the original of {name} changed {changed}, and it takes {_FEWEST_CHANGED}"
            )
            yield Finding(False, says, (run.id,))
            return
        # The guards hold both to the same rules about facts, so those figures could not differ.
        judged = {figure: test for figure, test in found.served.items() if not figure.startswith(("facts", "qualif"))}
        for figure, test in {"changed with meaning kept": found, **judged}.items():
            change = test.difference
            if not copy_is_b:
                change = change.model_copy(update={"value": -change.value, "low": -change.high, "high": -change.low})
            says = (
                f"{name} against its original, {figure.replace('_', ' ')}: {change:+.1%} of {test.rows:,} paragraphs, "
                f"with a margin of {margin:.1%}"
            )
            yield _within(margin, change, says, "paragraphs", run.id)

    def _grade(self, digest: str) -> Run | None:
        grades = (run for run in self._runs if run.kind == "grade" and run.digests["detector"] == digest)
        return next(
            (run for run in grades if (run.result["split"], run.result["content"]) == ("test", self._content)), None
        )

    def _rows(self, run: Run) -> list[_Graded]:
        return [_Graded.model_validate_json(line) for line in Runs(self.home).rows_path(run).read_bytes().splitlines()]

    @property
    def _detectors(self) -> dict[str, str]:
        return {pipeline.detector: self.names[pipeline.detector] for pipeline in self.pipelines.values()}

    @cached_property
    def _quantised(self) -> list[tuple[str, str, frozenset[str]]]:
        """Each quantised rewriter, with its original and its guards."""
        found = []
        for pipeline in self.pipelines.values():
            if copy := pipeline.rewriter:
                signature = self.bundles[copy].spec_of("rewriter", RewriterSpec).signature
                if isinstance(signature, Local) and signature.quantised_from:
                    found.append((copy, signature.quantised_from, frozenset(pipeline.guards)))
        return list(dict.fromkeys(found))

    @property
    def _split(self) -> str:
        return f"{str(self.gates.test_set).removesuffix('/test')}/test"

    @cached_property
    def _content(self) -> str:
        return Sets(self.home).open_split(self._split)[0].manifest.splits["test"].content

    @cached_property
    def _runs(self) -> list[Run]:
        return Runs(self.home).all()


def _within(margin: float, change: Estimate, says: str, rows: str, *runs: str) -> Finding:
    unsure = change.low < -margin <= change.high
    return Finding(change.low >= -margin, says + f"; too few {rows} to tell" * unsure, runs)
