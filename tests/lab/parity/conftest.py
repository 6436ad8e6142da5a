import pytest

from labcore.engine.detector import Detector, Provenance
from tests.conftest import write_jsonl


@pytest.fixture
def parity(lab, bundle):
    """Replays rows, or a file, and checks that the exit code says what the report does."""

    def run(log, *options, detector="tiny"):
        file = log if isinstance(log, str) else write_jsonl("log.jsonl", log)
        result = lab("parity", file, "--detector", detector, *options, "--json")
        assert result.code == (0 if result.json["passed"] else 1)
        return result.json

    return run


@pytest.fixture
def own_log():
    """Records as our service writes them."""

    def write(bundle, texts):
        scores, provenance = Detector.load(bundle).score(texts), Provenance.of(bundle).model_dump()
        return [{"text": t, **s.model_dump(mode="json"), **provenance} for t, s in zip(texts, scores, strict=True)]

    return write
