"""Which texts a detector is fit to judge. One outside its scope is marked so, and is never in the AI band.

A digest records the scope by its settings, so what they mean must never change.
"""

import re
from typing import Literal

from pydantic import Field

from labcore.engine.values import Value

Caution = Literal["truncated", "too short", "not English", "not calibrated"]
OUT_OF_SCOPE: frozenset[Caution] = frozenset({"too short", "not English"})

_WORD = re.compile(r"[^\W\d_]+")
# Common in English and rare in its neighbours, which leaves out "a", "in", "is", "was", "to", "of" and "for".
_ENGLISH = frozenset(
    """the and that with this these those it its they their them there you your she his him our are were been be
    has have had not but or from by at which who what when where how why would could should can about into than then
    because if some any many more most other such only very out up one each both between through while after
    does did don it's i'm my""".replace("'", " ").split()
) - {"s", "m", "i"}
# The commonest words of the languages in Latin script that are most often taken for English.
_FOREIGN = frozenset(
    _WORD.findall(
        """de la el los las que y en un una del por para con se su es le les des et du une est dans qui pour pas il di
        che della sono per non e o os da em um uma com der die das und ist nicht ein eine zu mit den von auf het een
        van niet zijn voor dat op och att det som og er av til ja ei w z na nie si je ve bir bu yang dan dengan
        untuk ng ang sa mga ya wa kwa az egy"""
    )
)
_LEAST_ENGLISH_SHARE = 0.04


class Scope(Value):
    min_words: int = Field(default=0, ge=0)
    english_only: bool = False
    calibrated: bool = Field(default=True, description="False while the score is a distance or a statistic.")

    @property
    def is_everything(self) -> bool:
        return self.calibrated and not (self.min_words or self.english_only)

    def cautions(self, text: str) -> list[Caution]:
        """`text` is normalised, so that look-alike letters do not carry a text out of scope."""
        found: list[Caution] = [] if self.calibrated else ["not calibrated"]
        words = _WORD.findall(text.casefold())
        if len(text.split(maxsplit=self.min_words)) < self.min_words:
            found.append("too short")
        if self.english_only and not _is_english(words):
            found.append("not English")
        return found


def is_foreign(text: str) -> bool:
    """Whether it is plainly in another language, and not just unlike usual English."""
    return not _is_english(_WORD.findall(text.casefold()) or ["a"], least_share=0)


def _is_english(words: list[str], least_share: float = _LEAST_ENGLISH_SHARE) -> bool:
    english, foreign = (sum(word in known for word in words) for known in (_ENGLISH, _FOREIGN))
    letters = "".join(words)
    latin = len(letters.encode("ascii", "ignore")) >= 0.8 * len(letters)
    # A few words may hold no common one at all, and that is no sign of another language.
    return bool(words) and latin and english >= foreign and english >= int(least_share * len(words))
