import random

import pytest

from tests import made_up


@pytest.fixture(scope="session")
def pairs():
    """Each source has its own words, and two rewrites that reword one sentence without touching a fact."""
    from guards.facts import Facts, differences

    dice = random.Random(0)
    plain = [
        w for w in made_up.WORDS if len(w) > 5 and not differences(Facts.of(f"The {w} ends."), Facts.of("The ends."))
    ]

    def sentence():
        return f"The {' '.join(dice.sample(plain, 7))}."

    sources = [[sentence() for _ in range(3)] for _ in range(200)]
    return [
        {"id": f"{n}-{k}", "source_text": " ".join(own), "rewrite": " ".join([*own[:k], sentence(), *own[k + 1 :]])}
        for n, own in enumerate(sources)
        for k in range(2)
    ]
