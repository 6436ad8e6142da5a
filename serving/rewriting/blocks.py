"""Which parts of a text are prose, and what in prose must stay as it is."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate
from typing import Literal

from markdown_it import MarkdownIt

Kind = Literal["paragraph", "heading", "list", "code", "quotation", "table", "markup"]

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
_WRAPPED = 100  # characters; a longer line was not broken by hand, and so is a paragraph of its own
_ITEM = re.compile(r"\s*(?:[\u2022\u25aa\u25e6\u00b7\u2013]|\(?(?:\d+|[a-z]|[ivx]+)\))\s")
_ENDS_A_SENTENCE = re.compile(r"""[.!?\u2026\u3002]["'\u201d\u2019)\]*_]*$""")
_HEADING_WORDS = 12
_VERBATIM = re.compile(
    r"""
      (?<!`)(`++) .+? \1                                  # code
    | !?\[ [^\[\]]*+ \] (?: \( (?:[^()\s]|\([^()]*+\)|\ )*+ \) | \[ [^\[\]]*+ \] )?  # a link, or a citation
    | </?[A-Za-z][^<>]*+>
    | (?:\b[a-z]++://|\bwww\.) [^\s<>]*[^\s<>.,;:!?)"']
    | (?<![\w.+-]) [\w.+-]++ @ [\w-]++ (?:\.[\w-]++)+
    | " [^"]*+ " | \u201c [^\u201c\u201d]*+ \u201d | \u00ab [^\u00ab\u00bb]*+ \u00bb
    | (?<!\w) ['\u2018] (?=\w) (?:[^'\u2018\u2019]|(?<=\w)['\u2019](?=\w))++ ['\u2019] (?!\w)
    """,
    re.VERBOSE | re.DOTALL,
)


@dataclass(frozen=True)
class Block:
    start: int
    end: int
    kind: Kind


def blocks(text: str) -> list[Block]:
    """In order. The text is read as Markdown, of which plain text is nearly a case."""
    lines = _LINES.findall(text)
    starts = [0, *accumulate(map(len, lines))]
    found = []
    for token in _MARKDOWN.parse(text):
        if token.level == 0 and token.map:
            first, after = token.map
            kind = _KINDS.get(token.type, "markup")
            if token.type == "code_block" and all(map(_is_indented_prose, filter(str.strip, lines[first:after]))):
                kind = "paragraph"
            edges = _paragraph_edges(lines, first, after) if kind == "paragraph" else [(first, after)]
            found += [_trimmed(text, starts[top], starts[bottom], kind) for top, bottom in edges]
    return [block for block in found if block.end > block.start]


def verbatim(text: str) -> list[re.Match[str]]:
    """Its code, links, addresses and quotations."""
    return list(_VERBATIM.finditer(text))


def _is_indented_prose(line: str) -> bool:
    return len(line) > _WRAPPED and _ENDS_A_SENTENCE.search(line.rstrip()) is not None


def _paragraph_edges(lines: list[str], first: int, after: int) -> Iterator[tuple[int, int]]:
    unwrapped = any(len(line) > _WRAPPED for line in lines[first:after])
    for line in range(first + 1, after):
        goes_on = lines[line].lstrip()[:1].islower() or not unwrapped
        if _ITEM.match(lines[line]) or not goes_on:
            yield first, line
            first = line
    yield first, after


def _trimmed(text: str, start: int, end: int, kind: Kind) -> Block:
    own = text[start:end].strip()
    start = text.index(own, start)
    if kind == "paragraph" and _ITEM.match(own):
        kind = "list"
    elif kind == "paragraph" and len(own.split()) <= _HEADING_WORDS and not _ENDS_A_SENTENCE.search(own):
        kind = "heading"
    elif kind == "paragraph" and (whole := _VERBATIM.match(own)) and whole.end() >= len(own) - 1:
        kind = "quotation" if own[0] in "\"'\u201c\u2018\u00ab" else "markup"
    return Block(start, start + len(own), kind)
