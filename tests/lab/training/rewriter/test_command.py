from pathlib import Path

import pytest

from lab.cli.train_rewriter import render
from lab.models.catalogue import find_model
from lab.models.tuning import Tuning
from lab.training.rewriter.results import TrainedRewriter
from labcore.engine.detector import Detector
from labcore.engine.writers import load_writer
from labcore.store.runs import Runs
from tests import drafted, made_up
from tests.chat_server import chat_server
from tests.conftest import read_jsonl, split_rows, write_jsonl
from testsets.examples import fingerprint

ROWS = drafted.rows(24)
TINY = ["--from", "tiny-rewriter", "--guard", "facts-guard"]
QUICK = [
    "--sft-steps",
    "20",
    "--sft-batch",
    "8",
    "--sft-rate",
    "0.01",
    "--dpo-steps",
    "2",
    "--grpo-steps",
    "2",
    "--grpo-batch",
    "1",
    "--rung-every",
    "1",
]


@pytest.fixture
def train(lab, rewriter, facts_guard):
    Path("short.toml").write_text('unit = "sentence"\n[prompt]\ntemplate = "{text}:"')

    def run(rows, *options, name="taught"):
        file = write_jsonl("rows.jsonl", rows)
        return lab("train", "rewriter", file, "--name", name, *TINY, "--settings", "short.toml", *options, "--json")

    return run


def test_a_blind_run_goes_from_human_texts_to_a_rewriter_without_any_detector(train, home, monkeypatch):
    monkeypatch.setattr(Detector, "__init__", lambda *_: pytest.fail("a detector was loaded"))
    drafts = {row["original"]: row["text"] for row in ROWS[2:]}
    with chat_server(lambda body: drafts.get(text := body["messages"][-1]["content"], text)) as server:
        drafter = ["--drafter", f"model@{server.url}", "--attempts", 1]
        trained = train([{"text": row["original"]} for row in ROWS], *drafter, *QUICK, name="blindly").json
    assert (trained["gate"]["accepted"]["hits"], trained["gate"]["rejected"]["reuse"]["hits"]) == (22, 2)
    rewards = {f"{rung['stage']} {rung['step']}": rung["reward"]["value"] for rung in trained["ladder"]}
    assert list(rewards) == ["None 0", "sft 20", "dpo 2", "grpo 1", "grpo 2"]
    assert rewards[trained["chosen"]] == max(rewards.values()) > rewards["None 0"] + 2

    bundle, runs = find_model(home, "blindly"), Runs(home)
    assert (bundle.digest, trained["detectors"], Tuning.of(bundle).detectors) == (trained["digest"], [], set())
    assert {fingerprint(text) for pair in drafts.items() for text in pair} <= Tuning.of(bundle).trained
    [written] = load_writer(bundle).draft([ROWS[0]["text"]], 8, seed=0)
    assert sum(each.text.startswith("Our ") for each in written) >= 4
    recorded = read_jsonl(runs.rows_path(runs.open(trained["run"])))
    assert {row["target"]: row["draft"] for row in recorded if row["part"]} == drafts
    assert "* " + trained["chosen"] in " ".join(render(TrainedRewriter(**trained)).split())


def test_a_run_against_a_detector_records_it(train, home, bundle):
    both_ways = [*ROWS, *({"original": row["text"], "text": row["original"]} for row in ROWS)]
    options = [
        "--reward",
        "detector",
        "--detector",
        "tiny",
        "--stages",
        "grpo",
        "--grpo-steps",
        "1",
        "--grpo-batch",
        "1",
    ]
    trained = train(both_ways, *options, name="against-tiny").json
    assert trained["detectors"] == [bundle.parts.weights] == list(Tuning.of(find_model(home, "against-tiny")).detectors)
    assert trained["gate"]["rejected"]["not like AI"]["hits"] == len(ROWS)


@pytest.mark.parametrize("side", ["original", "text"])
def test_a_row_of_a_test_split_is_refused_on_either_side(lab, build, side):
    spoilt = split_rows(build(made_up.rows(200)), "test")[0]["text"]
    file = write_jsonl("pairs.jsonl", [*ROWS, {"original": "One text.", "text": "Another.", side: spoilt}])
    result = lab("train", "rewriter", file, "--name", "spoilt")
    assert (result.code, "--exclude s/test" in result.err) == (1, True)
    result = lab("train", "rewriter", file, "--name", "spoilt", "--exclude", "s", "--from", "tiny")
    assert "1 excluded" in result.err


def test_too_few_pairs_are_refused_with_the_yield(train):
    result = train([*ROWS[:4], *({"original": row["text"], "text": row["original"]} for row in ROWS[4:])])
    assert (result.code, "accepted 4 of 24" in result.err, "not like AI: 20 of 24" in result.err) == (1, True, True)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ("--stages grpo,sft", "in that order"),
        ("--stages ppo", "sft,dpo,grpo"),
        ("--detector tiny", "blind run sees no detector"),
        ("--drafter tiny-rewriter", "every row has its draft"),
        ("--draft-column text", "go together"),
        ("--samples 1", "2 or more"),
        ("--sft-rate nan", "between 0 and 1"),
        ("--from facts-guard", "needs a rewriter"),
    ],
)
def test_options_that_cannot_work_are_refused(train, options, said):
    result = train(ROWS, *options.split())
    assert (result.code, said in result.json["error"]) == (2, True)
