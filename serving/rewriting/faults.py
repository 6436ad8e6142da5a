"""What is wrong with a draft on the face of it, before any guard reads it."""

from guards.facts import Facts
from guards.facts.reach import shifted_qualifiers
from labcore.engine.blocks import blocks, ends_a_sentence
from labcore.engine.completions import Completion
from labcore.engine.verbatim import verbatim
from labcore.engine.words import changed_share
from serving.rewriting.results import Objection

LONGEST_PARAGRAPH = 6_000  # characters


def fault_of(source: str, draft: Completion, least_change: float) -> Objection | None:
    if not draft.finished or not draft.text or len(draft.text) > 2 * LONGEST_PARAGRAPH:
        return Objection(guard=None, kind="unfinished", message="it is empty, or runs on")
    if not (share := changed_share(source, draft.text)) or share < least_change:
        return Objection(guard=None, kind="unchanged", message="too few of its words changed")
    return format_fault(source, draft.text)


def format_fault(source: str, rewrite: str) -> Objection | None:
    if [each[0] for each in verbatim(source)] != [each[0] for each in verbatim(rewrite)]:
        message = "a quotation, link, formula, emphasis or piece of code was changed, moved or added"
        return Objection(guard=None, kind="verbatim", message=message)
    if _shape(source) != _shape(rewrite):
        return Objection(guard=None, kind="format", message="it is no longer one piece of prose, ending as it did")
    return None


def qualifier_fault(source: str, rewrite: str) -> Objection | None:
    shifted = shifted_qualifiers(Facts.of(source), Facts.of(rewrite))
    return Objection(guard=None, kind=shifted[0].kind, message=shifted[0].message) if shifted else None


def _shape(text: str) -> object:
    """Where its lines are wrapped does not count."""
    parts = (" ".join(part.split()) for part in text.replace("\r\n", "\n").split("\n\n"))
    return [block.kind for part in parts for block in blocks(part)], ends_a_sentence(text)
