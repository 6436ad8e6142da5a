import http.client
import signal
import stat
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families
from starlette.testclient import TestClient

from lab.local_service import local_service
from labcore.engine.windows import MAX_TEXT_BYTES
from serving.app import create_app
from serving.options import Options
from serving.pipelines import Pipelines
from serving.schema import MAX_REQUEST_BYTES
from tests.conftest import read_jsonl, run_lab


def client_of(service, **options):
    return httpx.Client(base_url=service.url, trust_env=False, timeout=120, **options)


@pytest.fixture(scope="module")
def client(bundle):
    with local_service(bundle) as service, client_of(service) as client:
        yield client


def metric(client, name):
    families = text_string_to_metric_families(client.get("/metrics").text)
    return sum(sample.value for family in families for sample in family.samples if sample.name == name)


def wait_for_in_flight(client, count):
    deadline = time.monotonic() + 30
    while metric(client, "paritylab_requests_in_flight") != count:
        assert time.monotonic() < deadline
        time.sleep(0.01)


def half_sent(service, body):
    """A request that the service has admitted, and that lasts until the rest is sent."""
    connection = http.client.HTTPConnection(service.url.removeprefix("http://"), timeout=60)
    connection.request(
        "POST", "/v1/scan", body[:1], {"Content-Length": str(len(body)), "Content-Type": "application/json"}
    )
    return closing(connection)


def test_a_scan_is_a_score_row(client, detector, long):
    answer = client.post("/v1/scan", json={"id": "007", "text": long[0]}).json()
    assert answer == {"id": "007", "pipeline": "default", **detector.score(long[:1])[0].model_dump(mode="json")}
    assert (answer["windows"][0]["start"], answer["windows"][-1]["end"]) == (0, len(long[0]))


def test_several_texts_keep_their_places(client, detector):
    results = client.post("/v1/scan", json={"id": 5, "texts": ["One.", "", "Two."]}).json()["results"]
    assert results[1] == {"id": "5/1", "error": "the text is empty"}
    assert [results[0]["log_odds"], results[2]["log_odds"]] == [s.log_odds for s in detector.score(["One.", "Two."])]


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (b"{}", 422),
        (b'{"text": ""}', 422),
        (b'{"text": 5}', 422),
        (b'{"text": "a", "texts": ["b"]}', 422),
        (b'{"text": "a", "txet": 1}', 422),
        (b'{"text": "\\ud800"}', 422),
        (b'{"text": "a", "id": "\\ud800"}', 422),
        (b"not json", 422),
        (b'{"text": "' + b"a" * (MAX_TEXT_BYTES + 1) + b'"}', 413),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_request_gets_a_short_reason(client, body, status):
    response = client.post("/v1/scan", content=body, headers={"Content-Type": "application/json"})
    assert response.status_code == status
    assert 0 < len(response.json()["error"]) < 300


def test_an_oversized_request_is_refused_before_it_is_sent(client):
    with closing(http.client.HTTPConnection(client.base_url.host, client.base_url.port, timeout=30)) as connection:
        connection.request("POST", "/v1/scan", b"{", {"Content-Length": str(MAX_REQUEST_BYTES + 1)})
        assert connection.getresponse().status == 413


def test_a_text_of_a_megabyte_is_scored_whole(client, long):
    text = long[0] * (2**20 // len(long[0]) + 1)
    assert client.post("/v1/scan", json={"text": text}).json()["windows"][-1]["end"] == len(text)


def test_health_metrics_and_schema(client, bundle):
    before = metric(client, "paritylab_texts_total")
    client.post("/v1/scan", json={"texts": ["One.", "Two."]})
    assert metric(client, "paritylab_texts_total") == before + 2
    assert client.get("/healthz").json()["digest"] == bundle.digest
    assert "429" in client.get("/openapi.json").json()["paths"]["/v1/scan"]["post"]["responses"]
    assert client.base_url.host == "127.0.0.1"


def test_a_crash_is_counted(bundle, monkeypatch):
    monkeypatch.setattr("labcore.engine.network.ExactNetwork.run", lambda *_: 1 / 0)
    with TestClient(create_app(Pipelines.open(bundle.path), Options()), raise_server_exceptions=False) as client:
        assert client.post("/v1/scan", json={"text": "Hello."}).status_code == 500
        assert 'paritylab_requests_total{status="500"} 1.0' in client.get("/metrics").text


def test_a_key_file_that_is_not_there_is_named(bundle):
    command = [sys.executable, "-m", "serving", bundle.path, "--port=0", "--api-key-file=gone"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (3, "error: gone: No such file or directory\n")


def test_a_full_queue_answers_429_and_shutdown_finishes_what_is_in_flight(bundle):
    body = b'{"text": "Hello."}'
    with local_service(bundle, "--queue", "1") as service, client_of(service) as client:
        with half_sent(service, body) as connection:
            wait_for_in_flight(client, 1)
            refused = client.post("/v1/scan", json={"text": "Hello."})
            assert (refused.status_code, refused.headers["Retry-After"]) == (429, "1")
            service.process.send_signal(signal.SIGTERM)
            time.sleep(0.5)
            connection.send(body[1:])
            assert connection.getresponse().status == 200
        assert service.process.wait(30) == 0


def test_an_api_key_guards_scans_and_not_health(bundle):
    with local_service(bundle, env={"PARITYLAB_API_KEY": "secret"}) as service, client_of(service) as client:
        offers = [{}, {"Authorization": "Bearer wrong"}, {"Authorization": "Bearer secret"}]
        assert [client.post("/v1/scan", json={"text": "Hi."}, headers=h).status_code for h in offers] == [401, 401, 200]
        assert client.post("/predict", json={"inputs": "Hi."}).status_code == 401
        assert (client.get("/healthz").status_code, client.get("/v1/detector").status_code) == (200, 401)


def test_an_empty_api_key_does_not_leave_the_service_open(bundle):
    result = run_lab("serve", "--detector", "tiny", "--port", "0", PARITYLAB_API_KEY="")
    assert (result.code, "set but empty" in result.err) == (2, True)


def test_eight_clients_leave_a_private_log_that_replays_to_the_bit(lab, bundle, short, long):
    log = Path("scores.jsonl")
    log.write_text('{"text": "half a li')
    log.chmod(0o644)
    texts = short + long
    with local_service(bundle, "--score-log", str(log)) as service, client_of(service) as client:
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda text: client.post("/v1/scan", json={"text": text}).raise_for_status(), texts))
        assert stat.S_IMODE(log.stat().st_mode) == 0o600
        here = lab("parity", log, "--detector", "tiny", "--json").json
        there = lab("parity", log, "--url", service.url, "--json").json
    assert (here["passed"], here["bit_identical"], here["unusable"]) == (True, len(texts), 1)
    assert here["multi_window"]["bit_identical"] == len(long)
    assert there == here
    log.write_text(log.read_text().partition("\n")[2])
    assert read_jsonl(log)[0]["digest_weights"] == bundle.parts.weights


def test_predict_answers_as_text_embeddings_inference_does(client, production):
    def predict(inputs, **options):
        return client.post("/predict", json={"inputs": inputs, "truncate": True, **options})

    ai = production.probability("One.")
    expected = sorted([{"score": ai, "label": "ai"}, {"score": 1 - ai, "label": "human"}], key=lambda p: -p["score"])
    single = predict("One.").json()
    assert single == [pytest.approx(each, abs=1e-5) for each in expected] == predict(["One."]).json()
    assert predict([["Two."], ["One."]]).json()[1] == single
    raw = {each["label"]: each["score"] for each in predict("One.", raw_scores=True).json()}
    assert raw["ai"] - raw["human"] == pytest.approx(production.log_odds("One.")[0], abs=1e-4)
    for refused in map(predict, (["A pair.", "Of texts."], [], "", 5)):
        assert (refused.status_code, refused.json()["error_type"]) == (422, "Validation")
