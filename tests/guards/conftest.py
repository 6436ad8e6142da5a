import random

import pytest

from lab.models.catalogue import add_model
from tests import made_up, tiny

NLI = ("contradiction", "entailment", "neutral")
COLA = ("unacceptable", "acceptable")


@pytest.fixture(scope="session")
def embedder(home, tmp_path_factory):
    folder = tiny.save_model(tmp_path_factory.mktemp("embedder"), "bert", window=512, initializer_range=0.05)
    return add_model(home, "tiny-embedder", folder, kind="embedder")


@pytest.fixture(scope="session")
def nli_folder(tmp_path_factory):
    return tiny.save_model(tmp_path_factory.mktemp("nli"), labels=NLI, window=512, lean=("entailment", 0.8))


@pytest.fixture(scope="session")
def cola_folder(tmp_path_factory):
    return tiny.save_model(
        tmp_path_factory.mktemp("cola"), labels=COLA, window=512, lean=("acceptable", 0.5), sharpness=6
    )


@pytest.fixture(scope="session")
def nli_guard(home, nli_folder, embedder):
    return add_model(home, "nli-guard", nli_folder, kind="guard", embedder="tiny-embedder")


@pytest.fixture(scope="session")
def nli_judge(home, nli_folder, embedder):
    """The same weights as the guard, so the two must agree."""
    return add_model(home, "nli-judge", nli_folder, kind="judge", embedder="tiny-embedder")


@pytest.fixture(scope="session")
def cola_guard(home, cola_folder):
    return add_model(home, "cola-guard", cola_folder, kind="guard")


@pytest.fixture(scope="session")
def cola_judge(home, cola_folder):
    return add_model(home, "cola-judge", cola_folder, kind="judge")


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
