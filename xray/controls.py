"""Two harmless changes to a text, which the small errors are compared with."""

import re

from xray.edits import WORD_ENDS

_WITH_APOSTROPHE = re.compile(rf"""(?<![^\s("\u201c])[^\W\d_]++(?:['-][^\W\d_]++)++{WORD_ENDS}""")


def curly_apostrophes(text: str) -> str:
    """Apostrophes inside words, as a word processor writes them. Quotation marks stay."""
    return _WITH_APOSTROPHE.sub(lambda word: word[0].replace("'", "\u2019"), text)


_NEGATION = re.compile(
    r"(?<!\S)((?:[Dd]o|[Dd]oes|[Dd]id|is|are|was|were|could|should|would|will|(?:has|have|had)(?= not been))(?= )|can)"
    rf" ?not(?! (?:only|to)\b){WORD_ENDS}"
)
# The pronoun must open a clause, or it may be an object: "the point of it is clear". A word must follow, and one
# that does not show a gap: "it is what it is and more". "Have" must be an auxiliary.
_AUXILIARY = re.compile(
    r"""
    (?<!\S)
    (?: I(?!\ (?:is|are|has)) | He | She | It | We | You | They | That | There
      | (?: (?<=,\ ) | (?<=\bbut\ ) | (?<=\bbecause\ ) | (?<=\bthat\ ) | (?<=\bif\ ) | (?<=\bwhen\ ) )
        (?:he|she|it|we|you|they|there) )
    (?P<verb> \ (?:am|is|are|will|would|(?:have|has)(?=\ been\b)) )
    (?= \ (?!(?:and|or|but|is|was|because|if|when|as|so|too|now|today|in|at|on|to|for|with)\b) [a-z] )
    """,
    re.VERBOSE,
)
_CLIPPED = {" am": "m", " is": "s", " are": "re", " will": "ll", " would": "d", " have": "ve", " has": "s"}
_GAP = re.compile(r"\b(?:than|as|what|who|where|how|and|or)\b(?: \w+)? \Z", re.IGNORECASE)  # "how tall I am"


def contracted(text: str) -> str:
    """The text with "don't" for "do not", "it's" for "it is" and so on, wherever that is safely good English."""
    mark = "\u2019" if text.count("\u2019") > text.count("'") else "'"

    def negation(found: re.Match[str]) -> str:
        return {"will": "wo", "can": "ca"}.get(found[1], found[1]) + f"n{mark}t"

    def auxiliary(found: re.Match[str]) -> str:
        subject = found[0].removesuffix(found["verb"])
        gap = _GAP.search(found.string, max(0, found.start() - 30), found.start())
        return found[0] if gap or found[0].lower() == "there are" else subject + mark + _CLIPPED[found["verb"]]

    return _AUXILIARY.sub(auxiliary, _NEGATION.sub(negation, text))
