"""What is done to a text before it is tokenised.

The steps run inside the tokenizer, which tracks offsets, so spans always index the original text.
A digest records a step by name: what a name does must never change. Add a new name instead.
"""

from collections.abc import Sequence
from typing import Literal, Self

from pydantic import model_validator
from tokenizers import Regex, normalizers

from labcore.engine.values import Value

Step = Literal[
    "nfc", "nfkc", "invisible", "lookalikes", "quotes", "newlines", "whitespace", "spacing", "strip", "lowercase"
]  # fmt: skip

# Cyrillic, Greek and Armenian letters that are drawn like the Latin one.
_LOOKALIKES = {
    "A": "\u0410\u0391", "B": "\u0412\u0392", "C": "\u0421\u03f9", "E": "\u0415\u0395", "H": "\u041d\u0397",
    "I": "\u0406\u0399\u04c0", "J": "\u0408", "K": "\u041a\u039a", "M": "\u041c\u039c", "N": "\u039d",
    "O": "\u041e\u039f\u0555", "P": "\u0420\u03a1", "Q": "\u051a", "S": "\u0405", "T": "\u0422\u03a4",
    "W": "\u051c", "X": "\u0425\u03a7", "Y": "\u0423\u03a5\u04ae", "Z": "\u0396",
    "a": "\u0430\u0251", "c": "\u0441\u03f2", "d": "\u0501", "e": "\u0435", "g": "\u0261\u0581",
    "h": "\u04bb\u0570", "i": "\u0456\u03b9", "j": "\u0458\u03f3", "l": "\u04cf", "n": "\u0578",
    "o": "\u043e\u03bf\u0585", "p": "\u0440\u03c1", "q": "\u051b", "s": "\u0455", "u": "\u057d\u03c5",
    "v": "\u03bd\u0475", "w": "\u051d", "x": "\u0445", "y": "\u0443",
}  # fmt: skip

# A space that a word tokeniser left: `do n't`, `it 's`, `so , ( like this ) .` Python's `re` reads it alike.
TOKENISED_SPACE = (
    r" (?:(?<=[^\s] )(?=(?:[nN]['\u2019][tT]|['\u2019](?:s|re|ve|ll|d|m))(?![A-Za-z])|[)%]|[,.;:!?]+(?:[\s\")]|$))"
    r"|(?<=\( )|(?<=\$ )(?=[0-9]))"
)

_REPLACEMENTS: dict[Step, list[tuple[str, str]]] = {
    "invisible": [(r"[\p{Default_Ignorable_Code_Point}\x00-\x08\x0e-\x1f\x7f]", "")],
    "lookalikes": [(f"[{others}]", latin) for latin, others in _LOOKALIKES.items()],
    "quotes": [("[\u2018\u2019\u201a\u201b]", "'"), ("[\u201c\u201d\u201e\u201f]", '"')],
    "newlines": [(r"\r\n|[\r\n]", " ")],
    "whitespace": [(r"\s{2,}|[^\S ]", " ")],
    "spacing": [(TOKENISED_SPACE, "")],
}


class Replacement(Value):
    """A regular expression (Oniguruma's syntax) and the literal text to put in its place."""

    pattern: str
    by: str

    @model_validator(mode="after")
    def _compiles(self) -> Self:
        try:
            Regex(self.pattern)
        except Exception as error:  # tokenizers raises nothing narrower
            raise ValueError(f"not a regular expression: {error}") from error
        return self


class Normalisation(Value):
    """The named steps run in order, then the replacements."""

    steps: tuple[Step, ...] = ()
    replace: tuple[Replacement, ...] = ()

    def normalizers(self) -> list[normalizers.Normalizer]:
        named = [part for step in self.steps for part in _normalizers(step)]
        return [*named, *_replacing([(rule.pattern, rule.by) for rule in self.replace])]


def _normalizers(step: Step) -> Sequence[normalizers.Normalizer]:
    match step:
        case "nfc":
            return [normalizers.NFC()]
        case "nfkc":
            return [normalizers.NFKC()]
        case "lowercase":
            return [normalizers.Lowercase()]
        case "strip":
            return [normalizers.Strip()]
        case "whitespace":
            return [*_replacing(_REPLACEMENTS[step]), normalizers.Strip()]
        case _:
            return _replacing(_REPLACEMENTS[step])


def _replacing(rules: Sequence[tuple[str, str]]) -> list[normalizers.Normalizer]:
    return [normalizers.Replace(Regex(pattern), by) for pattern, by in rules]
