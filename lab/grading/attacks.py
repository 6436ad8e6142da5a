"""Rule-based attacks, after RAID (Dugan et al. 2024). Each is seeded by the text, and applies to both labels."""

import random
import re
from collections.abc import Callable, Mapping

Attack = Callable[[str, random.Random], str]

_LOOKALIKES = dict(zip("aceiopxyABCEHIKMNOPTXZ", "асеіорхуАВСЕНІКМΝОРТХΖ", strict=True))  # noqa: RUF001
_INVISIBLE = "\u200b\u200c\u200d\u2060\ufeff\u00ad"


def _pairs(table: str) -> dict[str, str]:
    return dict(pair.split(":") for pair in table.split())


_MISSPELLINGS = _pairs(
    """the:teh their:thier because:becuase which:wich with:wiht would:woud people:poeple different:diffrent
    really:realy believe:beleive receive:recieve government:goverment environment:enviroment until:untill
    important:importent through:throught about:abuot there:ther before:befor another:anohter
    beginning:begining necessary:neccessary separate:seperate definitely:definately friend:freind business:buisness
    that:taht and:adn have:ahve from:fomr could:coudl also:aslo between:betwen knowledge:knowlege"""
)
_BRITISH = _pairs(
    """color:colour colors:colours favor:favour favorite:favourite honor:honour labor:labour neighbor:neighbour
    neighbors:neighbours behavior:behaviour behaviors:behaviours humor:humour center:centre centers:centres
    theater:theatre meter:metre meters:metres defense:defence offense:offence gray:grey traveled:travelled
    traveling:travelling modeling:modelling analyze:analyse analyzed:analysed program:programme programs:programmes
    catalog:catalogue dialog:dialogue jewelry:jewellery mom:mum math:maths toward:towards fulfill:fulfil"""
)
_SYNONYMS = _pairs(
    """important:significant significant:notable many:numerous numerous:many show:reveal shows:reveals use:employ
    help:assist helps:assists big:large large:big small:little also:likewise however:yet additionally:also
    furthermore:besides moreover:besides provide:give provides:gives people:folks individuals:people crucial:vital
    essential:vital various:assorted often:frequently quickly:fast begin:start began:started need:require
    said:stated very:highly good:fine new:fresh make:create get:obtain think:believe because:since ensure:guarantee
    enhance:improve demonstrate:show allows:lets overall:altogether different:distinct problem:issue way:manner"""
)


def _replacing(pattern: str, share: float, change: Callable[[str, random.Random], str]) -> Attack:
    compiled = re.compile(pattern)
    return lambda text, dice: compiled.sub(lambda m: change(m[0], dice) if dice.random() < share else m[0], text)


def _swapping(table: Mapping[str, str], share: float) -> Attack:
    def swap(word: str, _: random.Random) -> str:
        other = table.get(word.lower())
        return word if other is None else other.capitalize() if word[0].isupper() else other

    return _replacing(r"[A-Za-z]+", share, swap)


def _british(text: str, dice: random.Random) -> str:
    return re.sub(r"(?<=[a-z]{4})iz(?=(?:e|es|ed|ing|ations?)\b)", "is", _swapping(_BRITISH, 1)(text, dice))


ATTACKS: dict[str, Attack] = {
    "look-alike letters": _replacing(f"[{''.join(_LOOKALIKES)}]", 1, lambda letter, _: _LOOKALIKES[letter]),
    "invisible characters": _replacing(r"(?s).", 0.5, lambda char, dice: char + dice.choice(_INVISIBLE)),
    "spacing": _replacing(" ", 0.2, lambda space, dice: space + dice.choice(" \u00a0\u2009")),
    "case flips": _replacing(r"\b[A-Za-z]", 0.05, lambda letter, _: letter.swapcase()),
    "misspellings": _swapping(_MISSPELLINGS, 0.2),
    "British spelling": _british,
    "dropped articles": _replacing(r"(?i)\b(?:an?|the) (?=\w)", 0.5, lambda *_: ""),
    "changed digits": _replacing(r"[0-9]", 0.5, lambda _, dice: dice.choice("0123456789")),
    "paragraph breaks": _replacing(r"(?<=[.!?]) ", 0.5, lambda *_: "\n\n"),
    "synonyms": _swapping(_SYNONYMS, 0.5),
}


def attacked(name: str, text: str) -> str:
    return ATTACKS[name](text, random.Random(f"{name} {text}"))
