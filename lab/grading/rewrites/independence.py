"""What a rewriter must not have seen, if its grade is to mean anything."""

from collections.abc import Sequence

from lab.grading.rewrites.systems import Maker
from lab.grading.splits import FrozenSplit
from lab.grading.systems import Stored
from labcore.engine.blocks import prose_spans
from labcore.engine.errors import Refused
from testsets.examples import fingerprint
from testsets.frozen import Row, some_ids


def check_second_opinion(detector: Stored, maker: Maker, rows: Sequence[Row]) -> list[str]:
    """It goes by weights, so that another name or calibration is the same detector."""
    parts = {"was trained against": maker.tuning.detectors, "chooses among its candidates by": maker.choosers}
    if part := next((part for part, weights in parts.items() if detector.weights in weights), None):
        raise Refused(
            f"{detector.name} cannot be the second opinion: {maker.name} {part} a detector with the same weights\n"
            "Name a --detector that took no part in training or selection."
        )
    seen = detector.tuning.seen
    known = sum(fingerprint(row.text) in seen for row in rows)
    return [f"{detector.name} was tuned on {known:,} of these texts, so it knows them as they were."] * bool(known)


def check_unseen(maker: Maker, rows: Sequence[Row], split: FrozenSplit) -> list[str]:
    """A rewriter learns from paragraphs, so one paragraph of a text is enough."""
    tuned = maker.tuning.seen
    pieces = ((row, [row.text, *prose(row.text)]) for row in rows)
    if not (seen := [row.id for row, own in pieces if not tuned.isdisjoint(map(fingerprint, own))]):
        return []
    finding = f"{maker.name} was tuned on {len(seen):,} AI texts of {split} ({some_ids(seen)})"
    return [split.flattered(finding, exclude="its files")]


def prose(text: str) -> list[str]:
    return [text[start:end] for start, end in prose_spans(text)]
