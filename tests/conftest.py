import gc
import json
import os
import random
import shutil
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings
from typer.testing import CliRunner

from guards.facts import Facts, differences
from guards.settings import GuardSettings, GuardSpec, Weights
from lab import samples
from lab.cli.main import app
from lab.models.adding import add_model
from lab.models.making import with_guard_settings
from labcore.engine.detector import Detector
from labcore.store.home import Home
from tests import made_up, tiny
from tests.chat_server import chat_server

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("seeded")

LAB = str(Path(sys.executable).with_name("lab"))
LOOPBACK_DASK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
NLI = ("contradiction", "entailment", "neutral")
COLA = ("unacceptable", "acceptable")


def pytest_collection_modifyitems(items):
    """The longest files go first, so that the test processes finish together."""
    items.sort(key=lambda item: item.path.name not in ("test_real_models.py", "test_deploy.py"))


def pytest_runtest_logfinish():
    """Else each model that is dropped would have the collector walk all of torch and transformers again."""
    gc.collect()
    gc.freeze()


def pytest_unconfigure():
    gc.unfreeze()


@pytest.fixture(scope="session")
def home(tmp_path_factory):
    return Home(tmp_path_factory.mktemp("home"))


@pytest.fixture(autouse=True)
def isolated(home, tmp_path, monkeypatch):
    monkeypatch.setenv("LAB_HOME", str(home.path))
    monkeypatch.delenv("PARITYLAB_API_KEY", raising=False)
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    return tiny.save_model(tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="session")
def bundle(home, folder):
    return add_model(home, "tiny", folder)


@pytest.fixture(scope="session")
def other(home, tmp_path_factory):
    return add_model(home, "other", tiny.save_model(tmp_path_factory.mktemp("other"), seed=1))


@pytest.fixture(scope="session")
def detector(bundle):
    return Detector.load(bundle)


@pytest.fixture(scope="session")
def gpt2_folder(tmp_path_factory):
    return tiny.save_language_model(tmp_path_factory.mktemp("lm"))


@pytest.fixture(scope="session")
def language_model(home, gpt2_folder):
    return add_model(home, "tiny-lm", gpt2_folder, kind="language-model")


@pytest.fixture(scope="session")
def embedder_folder(tmp_path_factory):
    return tiny.save_model(tmp_path_factory.mktemp("embedder"), "bert", window=512, initializer_range=0.05)


@pytest.fixture(scope="session")
def embedder(home, embedder_folder):
    return add_model(home, "tiny-embedder", embedder_folder, kind="embedder")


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
def facts_guard(home, nli_guard):
    """A guard of meaning whose model passes everything, so that its rules alone decide."""
    settings = nli_guard.spec_of("guard", GuardSpec).settings.model_copy(update={"threshold": 1000.0})
    bundle = with_guard_settings(home, nli_guard, settings)
    home.models.names.point("facts-guard", bundle.digest, replace=False)
    return bundle


@pytest.fixture(scope="session")
def wordy_guard(home, nli_guard):
    """It rejects a changed sentence of under 15 words, as the one is that a deploy tests a guard of meaning with."""
    bundle = with_guard_settings(home, nli_guard, GuardSettings(weights=Weights(bias=275, signals={"length": -100})))
    home.models.names.point("wordy-guard", bundle.digest, replace=False)
    return bundle


@pytest.fixture(scope="session")
def llama_folder(tmp_path_factory):
    return tiny.save_language_model(tmp_path_factory.mktemp("llama"), "llama", hidden_size=64, window=512)


@pytest.fixture(scope="session")
def rewriter(home, llama_folder):
    """It writes nonsense. For one that writes what a test wants, see `scripted`."""
    return add_model(home, "tiny-rewriter", llama_folder, kind="rewriter")


@pytest.fixture
def scripted(home, tmp_path):
    """Stores a rewriter whose server answers `answer(text)`, and gives that server."""
    with ExitStack() as stack:

        def make(answer, name="scripted", settings=""):
            server = stack.enter_context(chat_server(lambda body: answer(body["prompt"])))
            (file := tmp_path / f"{name}.toml").write_text(f'{settings}\n[prompt]\ntemplate = "{{text}}"')
            add_model(home, name, f"model@{server.url}", kind="rewriter", settings=file, replace=True)
            return server

        yield make


def missing(reason):
    """Skips a test that needs a program, except in CI, which installs them all."""
    (pytest.fail if os.environ.get("REQUIRE_PROGRAMS") == "1" else pytest.skip)(reason)


@pytest.fixture
def page():
    """A tab of the system's Chromium."""
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or missing("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium).new_page()


@pytest.fixture(scope="session")
def production(folder):
    return tiny.Production(folder)


@pytest.fixture
def variant(home, bundle, tmp_path):
    """The tiny model with other settings, stored as `variant`."""

    def make(toml):
        (tmp_path / "variant.toml").write_text(toml)
        return add_model(home, "variant", "tiny", settings=tmp_path / "variant.toml", replace=True)

    return make


@pytest.fixture(scope="session")
def short():
    """Texts that fit one of the tiny model's windows."""
    return [" ".join(text.split()[: 4 + index % 12]) for index, text in enumerate(tiny.corpus())]


@pytest.fixture(scope="session")
def long():
    return samples.model_written()


@pytest.fixture(scope="session")
def pairs():
    """Each source has its own words, and two rewrites that reword one sentence without touching a fact."""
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


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def lab():
    """Runs the command in this process."""

    def run(*arguments, stdin=None):
        result = CliRunner().invoke(app, list(map(str, arguments)), input=stdin, catch_exceptions=False)
        return Result(result.exit_code, result.stdout, result.stderr)

    return run


def run_lab(*arguments, **env):
    """Runs the installed command. A variable given as None is unset."""
    variables = {name: str(value) for name, value in (os.environ | env).items() if value is not None}
    done = subprocess.run([LAB, *map(str, arguments)], capture_output=True, text=True, env=variables)
    return Result(done.returncode, done.stdout, done.stderr)


def write_jsonl(path, rows):
    Path(path).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def read_jsonl(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def bring(home, bundle, name=None):
    """Copies a model in from another home."""
    if not (place := home.models.path / bundle.digest).exists():
        shutil.copytree(bundle.path, place)
    if name:
        home.models.names.point(name, bundle.digest, replace=True)
    return bundle


@pytest.fixture
def own_home(bundle, tmp_path, monkeypatch):
    """A home with the tiny model and nothing else, for tests whose sets and ledger must start empty."""
    own = Home(tmp_path / "home")
    bring(own, bundle, "tiny")
    monkeypatch.setenv("LAB_HOME", str(own.path))
    return own


@pytest.fixture
def build(lab, own_home):
    """Freezes rows as a set."""

    def run(rows, *options, name="s", dev=60, test=60):
        file = write_jsonl(f"{name}.jsonl", rows)
        return lab(
            "sets", "build", name, "--from", file, "--dev", dev, "--test", test, *made_up.LENGTHS, *options, "--json"
        )

    return run


def split_rows(built, split):
    return read_jsonl(built.json["splits"][split]["path"])
