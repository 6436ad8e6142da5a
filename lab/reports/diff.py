"""How a rewrite's words differ from its source's."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import Literal

_PIECES = re.compile(r"\s+|\w+(?:['\u2019]\w+)*|.", re.DOTALL)

Edit = tuple[Literal["same", "removed", "added"], str]


def word_diff(before: str, after: str) -> Iterator[Edit]:
    """Without the additions it is `before`, and without the removals `after`."""
    old, new = _PIECES.findall(before), _PIECES.findall(after)
    # White space that matches by chance would cut one changed phrase into many.
    for tag, a, b, c, d in SequenceMatcher(str.isspace, old, new, autojunk=False).get_opcodes():
        removed, added = "".join(old[a:b]), "".join(new[c:d])
        edits: list[Edit] = [("same", added)] if tag == "equal" else [("removed", removed), ("added", added)]
        yield from (edit for edit in edits if edit[1])
