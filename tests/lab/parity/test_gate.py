import math
import socket
import threading
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pytest
import transformers
from hypothesis import given
from hypothesis import strategies as st

from lab.files.output import write_rows
from lab.parity.rounding import Rounding
from labcore.engine.detector import Detector
from labcore.engine.scale import logit, sigmoid
from tests.conftest import read_jsonl, write_jsonl

WRITTEN = {
    "unrounded": ("probability", lambda p: p),
    "three places": ("probability", lambda p: round(p, 3)),
    "three places in float32": ("score", lambda p: float(np.float32(round(p, 3)))),
    "one less four places in float32": ("score", lambda p: 1 - float(np.float32(round(1 - p, 4)))),
    "three places in float32, as per cent": ("score", lambda p: 100 * float(np.float32(round(p, 3)))),
    "three places and four": ("score", lambda p: round(p, 4 if p > 0.7 else 3)),
    "four digits": ("probability", lambda p: f"{p:.4g}"),
    "whole numbers": ("score", lambda p: round(100 * p)),
    "per cent": ("AI probability", lambda p: f"{p:.1%}"),
    "log-odds": ("logit", lambda p: round(logit(p), 2)),
}


@pytest.mark.parametrize("form", WRITTEN)
def test_a_log_by_plain_transformers_passes_until_one_score_is_changed(parity, production, short, form):
    column, write = WRITTEN[form]
    rows = [{"text": text, column: write(production.probability(text))} for text in short]
    report = parity(rows)
    assert (report["passed"], report["gated"], report["matched"], report["cause"]) == (
        True,
        len(short),
        len(short),
        None,
    )
    rows[7][column] = write(abs(production.probability(short[7]) - 0.03))
    report = parity(rows)
    assert (report["passed"], report["cause"]) == (False, "isolated records")
    assert [mismatch["where"] for mismatch in report["mismatches"]] == ["line 8"]


def test_a_pipelines_label_and_score_pass(parity, folder, short):
    answers = transformers.pipeline("text-classification", model=str(folder), device="cpu")(short)
    assert {answer["label"] for answer in answers} == {"human", "ai"}
    assert parity([{"text": text, **answer} for text, answer in zip(short, answers, strict=True)])["passed"]
    nested = [{"text": text, "result": answer} for text, answer in zip(short, answers, strict=True)]
    assert parity(nested, "--score-column", "result.score")["passed"]


@pytest.mark.parametrize(
    ("columns", "names"),
    [
        (("label", "probability"), ["human", "ai"]),
        (("verdict", "confidence"), ["Human", "AI"]),
        (("label", "score"), [0, 1]),
    ],
)
def test_a_label_and_its_probability_pass_under_any_usual_names(parity, production, short, columns, names):
    answers = [(names[p > 0.5], max(p, 1 - p)) for p in map(production.probability, short)]
    rows = [
        {"text": text, **dict(zip(columns, answer, strict=True))} for text, answer in zip(short, answers, strict=True)
    ]
    assert parity(rows)["passed"]
    rows[0][columns[1]] = 0.3
    assert parity(rows)["matched"] == len(short) - 1


def test_a_log_that_only_looks_like_a_pipelines_names_the_option(parity, production, short):
    high = [(text, p) for text in short if (p := production.probability(text)) > 0.5]
    rows = [{"text": text, "label": ["human", "ai"][n % 2], "score": p} for n, (text, p) in enumerate(high)]
    assert "--score-of ai" in parity(rows)["explanation"]
    assert parity(rows, "--score-of", "ai")["passed"]


@pytest.mark.parametrize("stray", [-1, 1.5, 0.123456])
def test_one_stray_value_does_not_change_how_the_rest_are_read(parity, production, short, stray):
    rows = [{"text": text, "probability": round(production.probability(text), 3)} for text in short]
    rows[5]["probability"] = stray
    report = parity(rows)
    assert (report["matched"], report["cause"]) == (len(short) - 1, "isolated records")


def test_our_own_log_with_digits_lost_says_so(parity, own_log, bundle, short):
    rows = [row | {key: round(row[key], 10) for key in ("log_odds", "probability")} for row in own_log(bundle, short)]
    assert parity(rows)["cause"] == "another runtime"
    assert parity(rows, "--tolerance", 1e-4)["passed"]


def test_a_column_of_true_labels_is_not_taken_for_a_pipelines(parity, production, short):
    rows = [
        {"text": t, "label": ["human", "ai"][n % 2], "score": production.probability(t)} for n, t in enumerate(short)
    ]
    assert parity(rows)["passed"]


def test_a_european_spreadsheet_passes(parity, production, short):
    lines = [
        f'{n};"{text.replace(chr(34), chr(34) * 2)}";' + f"{production.probability(text):.4f}".replace(".", ",")
        for n, text in enumerate(short)
    ]
    Path("log.csv").write_text("\n".join(["Scans in March", "", "ID;Text;Probability", *lines]), encoding="utf-16")
    assert parity("log.csv")["read_as"] == 'column "probability": probability, rounded to 4 places, of AI'
    assert parity("log.csv")["matched"] == len(short)


@given(st.floats(-20, 20), st.integers(0, 9), st.booleans())
def test_the_true_score_lies_within_what_was_written(log_odds, places, complement):
    probability = 1 - float(np.float32(sigmoid(-log_odds))) if complement else float(np.float32(sigmoid(log_odds)))
    written = Decimal(repr(round(100 * probability, places)))
    assert Rounding("percent", (places,), 17).interval(written).distance(log_odds) < 1e-6


@pytest.mark.parametrize(
    ("field", "change"),
    [
        ("log_odds", lambda value: math.nextafter(value, 99)),
        ("probability", lambda value: value + 1e-9),
        ("score", lambda value: value + 1),
        ("band", lambda value: "ai" if value == "human" else "human"),
    ],
)
def test_our_own_record_must_have_the_same_bits(parity, own_log, bundle, short, field, change):
    rows = own_log(bundle, short)
    assert parity(rows)["bit_identical"] == len(short)
    rows[3][field] = change(rows[3][field])
    assert not parity(rows)["passed"]


def test_our_own_log_survives_csv(parity, own_log, bundle, short, long):
    rows = own_log(bundle, short + long)
    write_rows(Path("log.csv"), dict.fromkeys(rows[0], str), rows)
    assert parity("log.csv")["bit_identical"] == len(rows)


def test_only_another_cpu_or_a_tolerance_loosens_that(parity, own_log, bundle, short):
    def off_by(amount, **changes):
        rows = own_log(bundle, short)
        kept = ("text", "runtime", "cpu", "digest_weights")
        return [{key: row[key] for key in kept} | {"log_odds": row["log_odds"] + amount} | changes for row in rows]

    assert not parity(off_by(5e-5))["passed"]
    assert parity(off_by(5e-5, cpu="another"))["passed"]
    assert not parity(off_by(2e-4, cpu="another"))["passed"]
    assert parity(off_by(2e-4), "--tolerance", 3e-4)["max_difference"] == pytest.approx(2e-4)
    assert parity(off_by(2e-4), "--tolerance", 3e-4)["passed"]


def test_a_tolerance_excuses_no_flip(parity, detector, short):
    rows = [{"text": t, "log_odds": s.log_odds + 1} for t, s in zip(short, detector.score(short), strict=True)]
    report = parity(rows, "--tolerance", 2)
    assert (report["passed"], report["matched"], report["flips"] > 0) == (False, len(short), True)


def test_scores_of_0_and_1_are_counted_apart_and_prove_nothing_alone(parity, variant, short):
    scores = Detector.load(variant("[calibration]\nslope = 8")).score(short)
    rows = [{"text": text, "score": score.score} for text, score in zip(short, scores, strict=True)]
    ends = [row for row in rows if row["score"] in (0, 100)]
    report = parity(rows, detector="variant")
    assert (report["passed"], report["saturated"]) == (True, len(ends))
    assert parity(ends, detector="variant")["cause"] == "too little evidence"
    ends[0]["score"] = 100 - ends[0]["score"]
    assert parity(rows, detector="variant")["flips"] == 1


def test_the_cache_is_bypassed(lab, parity, own_log, bundle, short, monkeypatch):
    rows = own_log(bundle, short)
    monkeypatch.setattr("labcore.store.cache.Cache._open", None)
    assert parity(rows)["passed"]


def test_another_window_policy_makes_only_long_texts_stale(parity, own_log, variant, short, long):
    rows = own_log(variant("[windows]\noverlap = 8"), short + long[:3])
    report = parity(rows, "--stale-out", "stale.jsonl")
    assert (report["passed"], report["gated"], report["stale"]) == (True, len(short), 3)
    assert [row["text"] for row in read_jsonl("stale.jsonl")] == long[:3]
    assert Path("stale.jsonl").stat().st_mode & 0o777 == 0o600
    assert not parity(rows, "--min-gated", 1)["passed"]


def test_another_pipelines_records_are_set_aside_and_excuse_nothing(parity, own_log, bundle, other, variant, short):
    def of(pipeline, model):
        return [row | {"pipeline": pipeline} for row in own_log(model, short[:10])]

    lowered = variant('[normalisation]\nsteps = ["lowercase"]')
    report = parity([*of("current", bundle), *of("next", other), *of("trial", lowered)])
    assert [report[key] for key in ("passed", "gated", "records", "stale", "other_pipelines")] == [True, 10, 10, 0, 20]
    assert not parity([*of("current", bundle), *of("current", other)])["passed"]
    assert not parity([*of("next", other), *of("trial", lowered)])["passed"]


def test_other_normalisation_is_no_excuse(parity, own_log, variant, short):
    report = parity(own_log(variant('[normalisation]\nsteps = ["lowercase"]'), short))
    assert (report["passed"], report["stale"]) == (False, 0)


def test_a_cut_off_excuses_only_what_came_before_it(parity, production, short):
    rows = [{"text": text, "probability": production.probability(text), "Date": "25/03/2026"} for text in short]
    rows[0] |= {"probability": 0.5, "Date": "02/03/2026"}
    assert parity(rows, "--stale-before", "2026-03-03")["stale_reasons"]["before the cut-off"]["records"] == 1
    assert parity(rows, "--stale-before", "2026-03-03")["passed"]
    assert not parity(rows, "--stale-before", "2026-03-02")["passed"]
    assert not parity(rows, "--stale-before", "2026-04-01", "--min-gated", 0)["passed"]


def test_rows_without_a_score_count_against_the_log(parity, production, short):
    rows = [{"text": t, "probability": production.probability(t) if n % 2 else None} for n, t in enumerate(short)]
    report = parity(rows)
    assert (report["passed"], report["unusable"]) == (False, len(short) // 2)


def test_a_score_that_is_no_number_names_its_line(lab, bundle):
    write_jsonl("log.jsonl", [{"text": "a", "score": 0.5}, {"text": "b", "score": float("nan")}])
    result = lab("parity", "log.jsonl", "--detector", "tiny")
    assert (result.code, "line 2" in result.err) == (2, True)


def test_fast_is_reported_against_exact(parity, own_log, bundle, short):
    report = parity(own_log(bundle, short), "--fast")
    assert (report["passed"], report["fast"]["texts"], report["fast"]["flips"]) == (True, len(short), 0)


@pytest.mark.parametrize(
    "url",
    [
        "http://detector.example.org",
        "http://192.0.2.1:8080",
        "http://127.0.0.1.example.org",
        "http://127.0.0.1@example.org",
        "http://localhost.example.org",
        "http://0.0.0.0:8080",
        "ftp://127.0.0.1",
        "",
    ],
)
def test_an_address_off_this_machine_is_refused_without_a_socket(lab, monkeypatch, url):
    for name in ("socket", "getaddrinfo", "create_connection"):
        monkeypatch.setattr(socket, name, lambda *_, **__: pytest.fail("the network was touched"))
    result = lab("parity", "log.jsonl", "--url", url)
    assert (result.code, "not a loopback address" in result.err) == (2, True)


def test_neither_a_redirect_nor_a_proxy_is_followed(lab, monkeypatch):
    paths = []

    class Redirects(BaseHTTPRequestHandler):
        def do_GET(self):
            paths.append(self.path)
            self.send_response(307)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Redirects) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("http_proxy", url)  # a proxy would be sent the whole URL as the path
        monkeypatch.setenv("no_proxy", "")
        result = lab("parity", "log.jsonl", "--url", url)
        server.shutdown()
    assert (result.code, paths) == (3, ["/v1/detector"])
