"""Which parts of a text are prose. It is read as Markdown, and then line by line, as people also write plain text."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Literal

from markdown_it import MarkdownIt

from labcore.engine.verbatim import verbatim

Kind = Literal["paragraph", "heading", "list", "code", "quotation", "table", "markup", "lines"]

_MARKDOWN = MarkdownIt("commonmark").enable("table").disable(["inline", "text_join"])
_KINDS: dict[str, Kind] = {
    "paragraph_open": "paragraph",
    "heading_open": "heading",
    "bullet_list_open": "list",
    "ordered_list_open": "list",
    "blockquote_open": "quotation",
    "fence": "code",
    "code_block": "code",
    "table_open": "table",
}
_LINES = re.compile(r"[^\r\n]*(?:\r\n|\r|\n|$)")
_FRONT_MATTER = re.compile(r"\ufeff?(---|\+\+\+)\r?\n[\w.-]+ ?[:=].*?\n\1[^\S\n]*$", re.DOTALL | re.MULTILINE)
_ITEM = re.compile(
    r"""\s*(?:[^\w\s"'(\[*_`$<\u00a1\u00ab\u00bf\u00a3\u20ac\u2018\u201c]|[*]\s|\(?(?:\d{1,3}|[a-zA-Z]|[ivx]+)[.)]\s)"""
)
_ENDS_A_SENTENCE = re.compile(r"""[.!?\u2026\u3002]["'\u201d\u2019)\]*_]*\s*$""")
_LEADS_ON = re.compile(r"(?:,|\b(?:a|an|the|of|to|in|on|at|by|for|from|with|and|or|that|is|was))\s*$")
_HEADING_WORDS = 12
_NARROWEST, _UNWRAPPED = 45, 100  # characters in a line
_FULL = 0.85  # of the widest line


@dataclass(frozen=True)
class Block:
    start: int
    end: int
    kind: Kind


def blocks(text: str) -> list[Block]:
    """In order, without the white space around them. Where it is in doubt whether something is prose, it is not."""
    lines = _LINES.findall(text)
    starts = [0, *accumulate(map(len, lines))]
    front = len(_LINES.findall(found[0])) - 1 if (found := _FRONT_MATTER.match(text)) else 0
    pieces: list[tuple[int, int, Kind]] = [(0, front, "markup")]
    for token in _MARKDOWN.parse("\n" * front + text[starts[front] :].removeprefix("\ufeff")):
        if token.level == 0 and token.map:
            first, after = token.map
            own = _pieces(lines[first:after], _KINDS.get(token.type, "markup"), token.type == "code_block")
            pieces += [(first + top, first + bottom, kind) for top, bottom, kind in own]
    trimmed = (_trimmed(text, starts[top], starts[bottom], kind) for top, bottom, kind in pieces)
    return [block for block in trimmed if block.end > block.start]


def prose_spans(text: str) -> list[tuple[int, int]]:
    return [(block.start, block.end) for block in blocks(text) if block.kind == "paragraph"]


def ends_a_sentence(text: str) -> bool:
    return _ENDS_A_SENTENCE.search(text[-200:]) is not None


def _pieces(lines: Sequence[str], kind: Kind, indented: bool) -> Iterator[tuple[int, int, Kind]]:
    """Runs of lines. Markdown takes indented prose for code, and prose straight after a list for its last item."""
    if indented and any(map(_is_unwrapped, lines)):
        for place, line in enumerate(lines):
            yield place, place + 1, "paragraph" if ends_a_sentence(line) else "code"
    elif kind == "list":
        stray = (
            n for n, line in enumerate(lines) if _is_unwrapped(line) and line[0].isupper() and not _ITEM.match(line)
        )
        end = next(stray, len(lines))
        yield 0, end, "list"
        yield from ((end + top, end + bottom, own) for top, bottom, own in _paragraphs(lines[end:]))
    elif kind == "paragraph":
        yield from _paragraphs(lines)
    else:
        yield 0, len(lines), kind


def _paragraphs(lines: Sequence[str]) -> Iterator[tuple[int, int, Kind]]:
    """Cut at each break that the writer made, as against those that only wrap a line."""
    width = max((len(line.rstrip()) for line in lines), default=0)
    full = [
        len(line.rstrip()) + 1 + len(after.split(maxsplit=1)[0] if after.strip() else "")
        > max(_NARROWEST, _FULL * width)
        for line, after in pairwise(lines)
    ]
    justified = sum(full) >= max(2, len(full) / 2)
    cuts = [
        place + 1
        for place, (line, after) in enumerate(pairwise(lines))
        if not _is_soft(line, after, full[place], justified)
    ]
    for top, bottom in pairwise([0, *cuts, len(lines)]):
        # A piece beside a cut in mid-sentence is no paragraph.
        torn = [
            0 < edge < len(lines) and not ends_a_sentence(lines[edge - 1]) and _may_go_on(lines[edge - 1], lines[edge])
            for edge in (top, bottom)
        ]
        yield top, bottom, "lines" if any(torn) else "paragraph"


def _is_soft(line: str, after: str, is_full: bool, justified: bool) -> bool:
    if not is_full or _ITEM.match(after) or "\t" in line.strip() or line.rstrip("\r\n").endswith(("  ", "\\")):
        return False
    if ends_a_sentence(line):
        return justified and len(line) <= _UNWRAPPED
    return justified or after.lstrip()[:1].islower() or _LEADS_ON.search(line[-20:]) is not None


def _may_go_on(line: str, after: str) -> bool:
    return not _ITEM.match(after) and (after.lstrip()[:1].islower() or len(line.split()) > _HEADING_WORDS)


def _is_unwrapped(line: str) -> bool:
    return len(line) > _UNWRAPPED and ends_a_sentence(line)


def _trimmed(text: str, start: int, end: int, kind: Kind) -> Block:
    own = text[start:end].removeprefix("\ufeff").strip()
    start = text.index(own, start)
    return Block(start, start + len(own), _kind_of_prose(own) if kind == "paragraph" else kind)


def _kind_of_prose(text: str) -> Kind:
    if text.startswith("$$"):
        return "markup"
    if "\t" in text.replace("\n\t", ""):
        return "table"
    if _ITEM.match(text):
        return "list"
    if len(text.split(maxsplit=_HEADING_WORDS)) <= _HEADING_WORDS and not ends_a_sentence(text):
        return "heading"
    if (whole := next(verbatim(text), None)) and whole.start() == 0 and whole.end() >= len(text) - 1:
        return "quotation" if text[0] in "\"'\u201c\u2018\u00ab" else "markup"
    return "paragraph"
