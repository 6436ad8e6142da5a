import random

import pytest

from tests import made_up
from tests.conftest import split_rows, write_jsonl


@pytest.fixture
def frozen(build):
    return build(made_up.rows(700), dev=300, test=300)


@pytest.fixture
def scores(frozen):
    """Writes the scores of a detector whose labels lie `gap` apart."""

    def write(name, gap, split="dev", seed=0, shift=0.0):
        dice = random.Random(seed)
        rows = split_rows(frozen, split)
        values = [dice.gauss(gap * ((row["label"] == "ai") - 0.5), 1) + shift for row in rows]
        return write_jsonl(name, [{"id": row["id"], "log_odds": x} for row, x in zip(rows, values, strict=True)])

    return write
