"""A judge's model and failure rule, which are fixed by its digest before any student is fitted."""

from guards.settings import Reader
from labcore.engine.values import Value


class JudgeSettings(Value):
    # Meaning: the probability that any one claim is not entailed. Readability: the rise in unacceptable sentences.
    fails_from: float = 0.5


class JudgeSpec(Value):
    signature: Reader
    settings: JudgeSettings = JudgeSettings()
