from statistics import median

import pytest

from lab.judges.judge import Judge
from lab.judges.settings import JudgeSettings, JudgeSpec
from lab.models.making import derive
from tests import rewrites
from tests.conftest import bring, read_jsonl, write_jsonl


def failing_from(home, judge, severity):
    spec = judge.spec_of("judge", JudgeSpec).model_copy(update={"settings": JudgeSettings(fails_from=severity)})
    return derive(home, judge, spec)


@pytest.fixture(scope="session")
def lenient(home, nli_judge):
    """A judge of meaning that passes everything."""
    return failing_from(home, nli_judge, 2)


@pytest.fixture
def picky(own, texts, nli_judge):
    """One that fails about half of the texts, once they are reworded."""
    labels = Judge(own, nli_judge).label([(row["text"], rewrites.reworded(row["text"])) for row in texts])
    return bring(own, failing_from(own, nli_judge, median(each.severity for each in labels)), "picky")


@pytest.fixture
def own(own_home, facts_guard, nli_judge, lenient):
    """A home of its own, with no judge of readability."""
    for name, each in {"rules": facts_guard, "nli": nli_judge, "lenient": lenient}.items():
        bring(own_home, each, name)
    return own_home


@pytest.fixture
def freeze(lab, own):
    """Freezes the set `s`, and gives the rows of its splits."""

    def run(dev=12, test=0):
        file = write_jsonl("s.jsonl", rewrites.rows(dev + test, seed=8))
        sizes = "--dev", dev, "--test", test, "--medium-from", 23, "--long-from", 27
        built = lab("sets", "build", "s", "--from", file, *sizes, "--json").json
        return {split: read_jsonl(each["path"]) for split, each in built["splits"].items()}

    return run


@pytest.fixture
def texts(freeze):
    return freeze()["dev"]


@pytest.fixture
def grade(lab):
    def run(*options, split="s/dev", judge="lenient", detector="tiny", as_json=True):
        return lab("grade", split, "--detector", detector, "--judge", judge, *options, *["--json"] * as_json)

    return run


@pytest.fixture
def elsewhere(texts, grade):
    """Grades a file of `edit(place, text)`."""

    def run(edit, *options, name="made.jsonl", **more):
        write_jsonl(name, [{"id": row["id"], "rewrite": edit(n, row["text"])} for n, row in enumerate(texts)])
        return grade("--rewrites", name, *options, **more)

    return run


@pytest.fixture
def script(home, own, scripted):
    """Stores the rewriter `writer`, whose server answers `answer(text)`."""

    def make(answer, settings=""):
        server = scripted(answer, "to-be-graded", settings)
        bring(own, home.models.find("to-be-graded"), "writer")
        return server

    return make
