"""What must stay as it is inside prose: code, links, addresses, formulas, emphasis and quotations."""

import re
from collections.abc import Iterator

_VERBATIM = re.compile(
    r"""
      (?<!`)(`++) .{1,2000}? \1
    | !?\[ [^\[\]]*+ \] (?: \( (?:[^()]|\([^()]*+\))*+ \) | \[ [^\[\]]*+ \] )?       # a link, or a citation
    | <a\s [^<>]*+> .{0,2000}? </a> | </?[A-Za-z][^<>]*+>
    | (?:\b[a-z]++://|\bwww\.|(?<![\w.-])(?:[\w-]++\.)+(?=(?:com|org|net|edu|gov|io)\b)) [^\s<>]*[^\s<>.,;:!?)"']
    | (?<![\w.+-]) [\w.+-]++ @ [\w-]++ (?:\.[\w-]++)+
    | \$ (?=[^\s\d$]) [^$]{1,200}+ (?<=\S) \$
    | (?<![\w*]) (\*{1,3}+|_{1,3}+) (?=\S) [^*_]{1,500}+ (?<=\S) \2
    | (?<!\d) " [^"]*+ (?:"|$)                                   # one that is left open goes on in the next paragraph
    | \u201e [^\u201c\u201d]*+ (?:[\u201c\u201d]|$) | \u201c [^\u201d]*+ (?:\u201d|$) | \u00ab [^\u00bb]*+ (?:\u00bb|$)
    | (?<!\w) ['\u2018] (?=\w)
      (?:[^'\u2018\u2019]|(?<=\w)['\u2019](?=\w)|(?<=s)['\u2019](?=\s)){1,1000} ['\u2019] (?!\w)
    | (?<!\w) \u2018 (?=[^\W\d]) (?:[^\u2018\u2019]|\u2019(?=\w))*+ (?:\u2019|$)
    """,
    re.VERBOSE | re.DOTALL,
)


def verbatim(text: str) -> Iterator[re.Match[str]]:
    return _VERBATIM.finditer(text)


def restored(source: str, draft: str) -> str:
    """On one line, with the source's own spacing inside those parts, since a model is shown single spaces."""
    originals = {" ".join(each[0].split()): each[0] for each in verbatim(source)}
    return _VERBATIM.sub(lambda each: originals.get(each[0], each[0]), " ".join(draft.split()))
