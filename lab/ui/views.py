"""The page's HTML. Texts are cut up here, by code points, and escaped, so the browser's script never indexes one."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from labcore.engine.values import hash_json
from labcore.stats.rates import Estimate
from xray.evidence.spans import ScoredSpan

STATIC = Path(__file__).with_name("static")

Page = Callable[..., str]
"""Renders a template as a whole page."""

_TEMPLATES = Environment(
    loader=FileSystemLoader([Path(__file__).with_name("templates"), STATIC]),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def render(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(values)


def fragment(macro: str, *arguments: object) -> str:
    """One of the findings, as both the page and a case file show it."""
    return str(getattr(_TEMPLATES.get_template("findings.html").module, macro)(*arguments))


def digest_of(*templates: str) -> str:
    assert _TEMPLATES.loader
    return hash_json([_TEMPLATES.loader.get_source(_TEMPLATES, name)[0] for name in templates])


def _pieces(text: str, spans: Sequence[ScoredSpan]) -> Iterator[tuple[str, int, ScoredSpan | None]]:
    """Joined, they are the text."""
    done = 0
    for number, span in enumerate(spans, 1):
        yield text[done : span.start], 0, None
        yield text[span.start : span.end], number, span
        done = span.end
    yield text[done:], 0, None


def _is_estimate(value: object) -> bool:
    return isinstance(value, dict) and all(isinstance(value.get(key), int | float) for key in Estimate.model_fields)


def _are_records(values: Iterable[object]) -> bool:
    """Whether they would make a table."""
    shapes = {tuple(each) if isinstance(each, dict) and not _is_estimate(each) else None for each in values}
    return len(shapes) == 1 and None not in shapes


_TEMPLATES.tests.update(estimate=_is_estimate, records=_are_records)
_TEMPLATES.globals["pieces"] = _pieces
_TEMPLATES.filters["signed"] = lambda value, digits=2: f"{value:+.{digits}f}".replace("-", "\u2212")
_TEMPLATES.filters["percent"] = "{:.1%}".format
_TEMPLATES.filters["commas"] = "{:,}".format
