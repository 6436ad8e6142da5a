"""Stiff drafts of plain sentences that share no passage, for training a tiny rewriter."""

import random

NOUNS = [
    "file",
    "line",
    "name",
    "list",
    "code",
    "class",
    "value",
    "object",
    "string",
    "method",
    "module",
    "function",
    "block",
    "item",
    "type",
    "key",
    "set",
    "body",
    "path",
    "case",
]


def plain(who, what, where):
    return f"Our {who} read that {what} in a {where}."


def stiff(who, what, where):
    return f"Additionally, the {what} within the {where} was carefully examined by the {who}."


def rows(count):
    dice, texts = random.Random(0), {}
    while len(texts) < count:
        who, what, where = dice.sample(NOUNS, 3)
        if not any(len({who, what, where} & set(other)) > 1 for other in texts):
            texts[who, what, where] = {"original": plain(who, what, where), "text": stiff(who, what, where)}
    return [{"id": f"row-{place}", **row} for place, row in enumerate(texts.values())]
