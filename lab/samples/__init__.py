"""Texts for the demo and for checking models."""

import json
from importlib.resources import files


def model_written() -> list[str]:
    """Paragraphs that a language model wrote for this project."""
    lines = (files(__name__) / "model-written.jsonl").read_text(encoding="utf-8").splitlines()
    return [json.loads(line)["text"] for line in lines]


def human_written(count: int) -> list[str]:
    """Paragraphs of prose from the Python language reference, which the standard library carries."""
    from pydoc_data.topics import topics

    blocks = (block for _, topic in sorted(topics.items()) for block in topic.split("\n\n"))
    prose = dict.fromkeys(" ".join(block.split()) for block in blocks if block[:1].isupper() and len(block) > 400)
    paragraphs = list(prose)
    return paragraphs[:: len(paragraphs) // count][:count]


def sentences() -> list[str]:
    """Short ones, of uneven lengths."""
    return [" ".join(text.split()[: 3 + place % 7]) + "." for place, text in enumerate(model_written())]


def varied() -> list[str]:
    """Human, model-written and mixed texts, from a few words to several windows."""
    ai = model_written()
    human = human_written(len(ai))
    mixed = [f"{a[: 30 * i]} {h[: 400 - 25 * i]}" for i, (a, h) in enumerate(zip(ai, human, strict=True), 1)]
    openings = [" ".join(text.split()[: 6 + 2 * i]) for i, text in enumerate(ai)]
    return [*ai, *human, *mixed, *openings, "\n\n".join(ai[:8]), "\n\n".join(human[:6])]
