import subprocess
import sys

import pytest
from openfeature import api
from openfeature.evaluation_context import EvaluationContext
from openfeature.flag_evaluation import FlagResolutionDetails
from openfeature.provider.in_memory_provider import InMemoryFlag, InMemoryProvider

from serving import client, schema
from serving.client import FLAG, FLAG_VARIABLE, Client, ServiceError
from tests.release.conftest import TEXT


@pytest.fixture
def two_pipelines(target, release):
    target.ship("tiny")
    target.configure({"pipelines": {"current": {"detector": "tiny", "default": True}, "next": {"detector": "other"}}})
    release("promote")
    assert target("deploy").json["goldens"]["texts"] >= 10
    return target


def test_the_flag_picks_the_pipeline_and_a_rollback_falls_back(two_pipelines, bundle, other, monkeypatch, caplog):
    unknown = two_pipelines.scan(pipeline="nxet")
    assert (unknown.status_code, unknown.json()["pipelines"]) == (404, ["current", "next"])
    with Client(two_pipelines.url) as app:
        assert (app.scan(TEXT).pipeline, app.scan(TEXT).digest) == ("current", bundle.digest)
        monkeypatch.setenv(FLAG_VARIABLE, "next")
        assert (app.scan(TEXT).pipeline, app.scan(TEXT).digest) == ("next", other.digest)
        two_pipelines("rollback")
        scan = app.scan(TEXT)
        assert (scan.pipeline, scan.missing_pipeline, scan.digest) == ("default", "next", bundle.digest)
        assert "which the service lacks" in caplog.text
        with pytest.raises(ServiceError, match="empty"):
            app.scan(" ")
        with pytest.raises(ServiceError) as refusal:
            app.scan("half a character: \ud83d")
        assert refusal.value.status == 422


def test_a_provider_decides_by_the_users_context(two_pipelines):
    def by_user(flag, context):
        return FlagResolutionDetails("next" if context.targeting_key == "beta" else "")

    api.set_provider_and_wait(InMemoryProvider({FLAG: InMemoryFlag("off", {"off": ""}, context_evaluator=by_user)}))
    try:
        with Client(two_pipelines.url) as app:
            assert [app.scan(TEXT, EvaluationContext(user)).pipeline for user in ("beta", "other")] == [
                "next",
                "current",
            ]
    finally:
        api.clear_providers()


def test_the_client_needs_no_model_runtime_and_knows_every_field():
    script = "import sys, serving.client; print({'onnxruntime', 'numpy', 'fastapi'} & sys.modules.keys())"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "set()\n"
    assert client.Scan.model_fields.keys() - {"missing_pipeline"} == schema.Scan.model_fields.keys()
