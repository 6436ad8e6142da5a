"""A text as words, in a form that ignores case, accents, contractions and tokenised spacing."""

import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache

from labcore.engine.sentences import sentence_spans


def listed(words: str) -> frozenset[str]:
    return frozenset(words.split())


def table(rows: str) -> dict[str, str]:
    """Rows end in a semicolon or a line break. Each word of a row maps to the row's first."""
    return {word: row.split()[0] for row in re.split("[;\n]", rows) for word in row.split()}


FUNCTION_WORDS = listed(
    """a an the this that these those it its they them their he him his she her we us our you your i me my there here
    be am is are was were been being do does did have has had having will would shall should can could may might must
    of to in on at by for from with as into about than and or but so if then also which who what when where while how
    not no any some all each every ever yet still just very too either both such more most"""
)

_TOKEN = re.compile(
    r"""
      (?:[^\W\d_]\.){2,6} (?![^\W\d_]) | [^\W\d_](?:\.[^\W\d_]){1,5}\b
    | [^\W\d_]++ (?:[\u0300-\u036f\u00ad][^\W\d_]*+)*+ (?:\ ?['\u2019](?i:t|s|d|m|ll|re|ve)\b)? (?:\ n['\u2019]t\b)?
    | (?:(?<![^\s(=])[-\u2212](?=\d))?
      (?:\d++(?:(?:[,\u202f\u2009]|\ (?:,\ )?(?=000))\d{3}(?!\d))*+ (?:\.\d++|:\d\d(?!\d))*+ | (?<!\S)\.\d++)
    | [$\u00a2-\u00a5\u20ac\u20b9%\u00b0~\u2248<>\u2264\u2265+&]
    """,
    re.VERBOSE,
)
_PLAIN = str.maketrans({"\u2019": "'", "\u2212": "-", "\u2044": "/", " ": None, "\u00ad": None})
_JOINS = frozenset({"", " ", "  ", "-", "\n", " \n", "\u00a0", "\u202f", "\u2011"})
_NEGATED = re.compile(r"(\w+)n't|(do|does|did|is|are|was|were|has|have|had|could|would|should|ca|wo)nt|(can)not")
_SHORT = table("can ca; will wo ll; shall sha; is ai; are re; am m; have ve; would d")
_IRREGULAR = table(
    """be am is are was were been being; have has had having; do does did done; go goes went gone; a an; and &
    say said; make made; take took taken; get got; know knew known; think thought; see saw seen; come came; find found
    give gave given; tell told; feel felt; leave left; keep kept; mean meant; pay paid; win won; buy bought; run ran"""
)
_ENDING = re.compile(r"(?<=...)(?:ie[sd]|ing|ed|es|(?<!s)s|e|y)$|(?<=^us)(?:ing|e[sd]?)$")


def _read(token: str) -> tuple[tuple[str, str], ...]:
    """The key and stem of each word in a token: a contraction has two."""
    letters = unicodedata.normalize("NFKD", token).casefold().translate(_PLAIN)
    key = "".join(letter for letter in letters if not unicodedata.combining(letter)) or token
    if negated := _NEGATED.fullmatch(key):
        verb = negated[1] or negated[2] or negated[3]
        keys = [_SHORT.get(verb, verb), "not"]
    elif key == "n't":
        keys = ["not"]
    else:
        head, _, tail = key.partition("'")
        keys = [head.replace(".", "") if head[:1].isalpha() else head or key]
        keys += [_SHORT[tail]] if tail in _SHORT else []
    return tuple((key, stem(key)) for key in keys)


_read_common = lru_cache(maxsize=1 << 15)(_read)


def stem(key: str) -> str:
    root = _ENDING.sub("", _IRREGULAR.get(key, key))
    return root[:-1] if len(root) > 3 and root[-1] == root[-2] and root.isalpha() else root


@dataclass(frozen=True)
class Words:
    text: str
    keys: list[str]
    stems: list[str]
    spans: list[tuple[int, int]]
    sentences: list[int]  # the sentence that each word is in

    @classmethod
    def of(cls, text: str) -> Words:
        words = cls(text, [], [], [], [])
        for sentence, (start, end) in enumerate(sentence_spans(text)):
            for token in _TOKEN.finditer(text, start, end):
                for key, root in (_read_common if len(token[0]) < 30 else _read)(token[0]):
                    words.keys.append(key)
                    words.stems.append(root)
                    words.spans.append(token.span())
                    words.sentences.append(sentence)
        return words

    def key(self, place: int) -> str:
        return self.keys[place] if 0 <= place < len(self.keys) else ""

    def written(self, place: int) -> str:
        return self.text[slice(*self.spans[place])]

    def before(self, place: int) -> str:
        """The spaces and punctuation before a word. The text's ends count as line breaks."""
        return self.text[self.spans[place - 1][1] : self.spans[place][0]] if 0 < place < len(self.keys) else "\n\n"

    def joined(self, place: int) -> str:
        """The word, if no more than a space or a hyphen parts it from the one before."""
        return self.keys[place] if self.before(place).replace("\r", "") in _JOINS else ""
