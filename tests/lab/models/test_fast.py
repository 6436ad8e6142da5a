import os
import subprocess
import sys
import zlib

import pytest

from lab.models import fast
from lab.models.backends import OpenVinoRoute, TorchRoute, routes
from lab.models.fast import EXACT, FastDetector
from labcore.engine.network import ExactNetwork
from labcore.store.home import Home
from tests.conftest import read_jsonl, write_jsonl


@pytest.fixture
def any_speed(monkeypatch):
    """A tiny model is no faster in low precision, and tests do not time anything."""
    monkeypatch.setattr(fast, "WORTHWHILE_SPEED_UP", 0)


class Noisy(ExactNetwork):
    """The real network, off by up to 0.15."""

    def run(self, batch):
        noise = [zlib.crc32(tokens.tobytes()) / 2**32 * 0.3 - 0.15 for tokens in batch]
        return [[a, b + off] for (a, b), off in zip(super().run(batch), noise, strict=True)]


class NoisyRoute:
    name = "noisy"

    def __call__(self, bundle):
        return Noisy(bundle.graph)


def test_texts_that_the_error_would_flip_are_rescored(any_speed, tmp_path, bundle, detector, long):
    texts = [text[:end] for text in long for end in range(10, 120, 3)]
    quick = FastDetector.load(Home(tmp_path), bundle, [NoisyRoute()])
    exact, rough, answers = detector.score(texts), quick.rough.score(texts), quick.score(texts)
    assert any(a.band != b.band for a, b in zip(exact, rough, strict=True))
    assert [answer.band for answer in answers] == [score.band for score in exact]
    assert {answer.route for answer in answers} == {EXACT, "noisy"}
    assert all(a.log_odds == b.log_odds for a, b in zip(answers, exact, strict=True) if a.route == EXACT)
    assert 0.1 < quick.error <= 0.1501


@pytest.mark.parametrize("route", [TorchRoute("cpu", "bfloat16"), *routes()], ids=lambda route: route.name)
def test_each_route_here_is_close_and_keeps_every_band(any_speed, tmp_path, bundle, detector, short, long, route):
    quick = FastDetector.load(Home(tmp_path), bundle, [route])
    assert quick.route == route.name
    assert 0 < quick.error < 0.5
    assert [a.band for a in quick.score(short + long)] == [s.band for s in detector.score(short + long)]


def test_without_a_faster_route_it_is_exact_and_says_so(lab, monkeypatch, bundle, detector, short):
    monkeypatch.setattr(fast, "routes", list)
    write_jsonl("in.jsonl", short)
    result = lab("score", "in.jsonl", "--out", "out.jsonl", "--detector", "tiny", "--fast")
    assert "uses the exact path" in result.err
    expected = [(EXACT, score.log_odds) for score in detector.score(short)]
    assert [(row["route"], row["log_odds"]) for row in read_jsonl("out.jsonl")] == expected


@pytest.mark.skipif(not any(isinstance(r, OpenVinoRoute) for r in routes()), reason="this CPU has no bf16")
def test_openvino_stays_silent(bundle, tmp_path):
    script = (
        "import sys; from lab.scoring import Scorer; from labcore.store.home import Home\n"
        "Scorer(Home.default(), 'tiny', fast=True).score(['Some text.'])\n"
        "print('openvino' in sys.modules, 'openvino_telemetry' in sys.modules)"
    )
    env = {name: value for name, value in os.environ.items() if name != "CI"} | {"HOME": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["True", "False"]
    assert list(tmp_path.iterdir()) == []
