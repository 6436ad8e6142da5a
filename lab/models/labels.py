"""Which of a model's labels mean AI."""

import re
from collections.abc import Sequence
from typing import Literal

from labcore.engine.errors import BadInput

Author = Literal["human", "ai"]

_AI = {"ai", "fake", "machine", "generated", "chatgpt", "gpt", "llm", "synthetic"}
_HUMAN = {"human", "real"}


def author_of(label: str) -> Author | None:
    """What a label says in so many words. `LABEL_1` and `1` say nothing."""
    word = re.sub(r"[ _-]?(generated|written)$", "", label.strip().casefold()) or label.strip().casefold()
    return "ai" if word in _AI else "human" if word in _HUMAN else None


def find_label(labels: Sequence[str], given: str) -> str | None:
    """The model's label for a name in any letter case, for its index, or for `LABEL_<index>`."""
    spellings = {spelling: label for i, label in enumerate(labels) for spelling in (str(i), f"label_{i}")}
    spellings |= {label.casefold(): label for label in labels}
    return given if given in labels else spellings.get(given.strip().casefold())


def ai_labels(labels: Sequence[str], given: Sequence[str]) -> tuple[str, ...]:
    listed = ", ".join(labels)
    if given:
        found = {name: find_label(labels, name) for name in given}
        if unknown := [name for name, label in found.items() if label is None]:
            raise BadInput(f"the model has no label {', '.join(unknown)}. Its labels are {listed}.")
        return tuple(label for label in labels if label in found.values())
    authors = [author_of(label) for label in labels]
    if None in authors or "ai" not in authors or (len(labels) > 1 and "human" not in authors):
        raise BadInput(
            f"the model's labels ({listed}) do not say which one means AI\n"
            "Look it up in the model's card or training code, and pass it as --ai-label."
        )
    return tuple(label for label, author in zip(labels, authors, strict=True) if author == "ai")
