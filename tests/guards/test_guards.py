import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from guards.loading import load_guard
from guards.passages import MOST_CHARACTERS, Passage
from guards.settings import RULES, GuardSpec
from lab.judges.judge import Judge
from lab.models import catalogue, making
from lab.models.adding import add_model
from lab.starter.guards import Recipe
from labcore.engine.errors import BadInput, Unavailable
from tests import tiny
from tests.conftest import NLI, bring, read_jsonl, write_jsonl

SOURCE = "The list is sorted in place. Each name is bound to an object. The result is returned."


@pytest.fixture
def guard(nli_guard):
    return load_guard(nli_guard)


@pytest.fixture
def asked(guard, monkeypatch):
    """The windows that reach the NLI model."""
    windows, run = [], guard.classifier.network.run
    monkeypatch.setattr(guard.classifier.network, "run", lambda batch: windows.extend(batch) or run(batch))
    return windows


def with_settings(home, bundle, **changes):
    return load_guard(making.with_guard_settings(home, bundle, load_guard(bundle).settings.model_copy(update=changes)))


def entailed(plain, premise, claim):
    with torch.inference_mode():
        return plain.model(**plain.tokenizer(premise, claim, return_tensors="pt")).logits.softmax(1)[0, 1].item()


def test_the_risk_is_the_worse_direction_as_transformers_gives_it(guard, nli_folder):
    plain, (source, rewrite) = tiny.Production(nli_folder), ("The list is sorted.", "The list gets ordered.")
    least = min(entailed(plain, source, rewrite), entailed(plain, rewrite, source))
    assert guard.check(source, [rewrite])[0].risk == pytest.approx(np.log((1 - least) / least), abs=1e-4)


def test_a_judge_of_another_architecture_agrees_with_transformers(home, embedder, tmp_path):
    sizes = {
        "d_model": 32,
        "encoder_ffn_dim": 32,
        "decoder_ffn_dim": 32,
        "decoder_layers": 1,
        "decoder_attention_heads": 2,
    }
    folder = tiny.save_model(tmp_path, "bart", NLI, window=512, init_std=0.3, **sizes)
    judge = Judge(home, add_model(home, "bart", folder, kind="judge", embedder="tiny-embedder"))
    pair, marked = ("The list is sorted.", "The whole list gets ordered, once."), ("It ends.", "It </s> ends here.")
    found, literal = judge.label([pair, marked])
    least = min(entailed(tiny.Production(folder), *each) for each in (pair, pair[::-1]))
    assert (found.severity, found.failed) == (pytest.approx(1 - least, abs=0.02), least <= 0.5)
    assert len(literal.bad) == 2


def test_what_is_unchanged_or_only_reordered_costs_no_model(guard, asked):
    reordered = "The result is returned.  THE list is sorted in place!\nEach name is bound to an object."
    assert [result.passed for result in guard.check(SOURCE, [SOURCE, reordered])] == [True, True]
    assert asked == []
    guard.check(SOURCE, [SOURCE.replace("returned", "handed back")])
    assert len(asked) == 2


def test_facts_come_first_and_name_their_spans(guard, asked):
    source, rewrite = "\U0001f600 It takes 12 days to sort.", "It needs 15 days to sort."
    [reason] = guard.check(source, [rewrite])[0].reasons
    assert (reason.kind, asked) == ("number", [])
    assert "12" in source[reason.source[0].start : reason.source[0].end]
    assert "15" in rewrite[reason.rewrite[0].start : reason.rewrite[0].end]


def test_a_source_is_embedded_once_and_its_candidates_do_not_affect_each_other(guard, nli_guard, monkeypatch):
    embedded, embed = [], guard._embedder.embed
    monkeypatch.setattr(guard._embedder, "embed", lambda texts: embedded.extend(texts) or embed(texts))
    rewrites = [SOURCE.replace("returned", word) for word in ("given", "passed", "sent")]
    together = guard.check(SOURCE, rewrites)
    assert len(embedded) == 3 + 3
    assert together == [load_guard(nli_guard).check(SOURCE, [rewrite])[0] for rewrite in rewrites]


def test_a_guard_that_fails_or_runs_out_of_time_rejects(home, nli_guard, guard, monkeypatch):
    changed = SOURCE.replace("returned", "given")
    lenient = {"threshold": 1e6}
    assert with_settings(home, nli_guard, **lenient).check(SOURCE, [changed])[0].passed
    [late] = with_settings(home, nli_guard, seconds=1e-9, **lenient).check(SOURCE, [changed])
    assert (late.passed, late.reasons[0].kind) == (False, "timeout")
    unreadable = guard.check(SOURCE, ["", "a " * MOST_CHARACTERS, "\ud800", "The \U0001f600" + "\U0001f600" * 400])
    for broken in (lambda batch: [[float("nan")] * 3] * len(batch), lambda batch: 1 / 0):
        monkeypatch.setattr(guard.classifier.network, "run", broken)
        unreadable += guard.check(SOURCE, [changed])
    assert [(result.passed, result.reasons[0].kind) for result in unreadable] == [(False, "error")] * 6


def test_readability_is_the_rise_in_unacceptable_sentences(home, cola_guard, cola_judge, cola_folder):
    bad = [
        1 - tiny.Production(cola_folder).probability(s) for s in ("The result is returned.", "Result is.", "Be gone.")
    ]
    rewrite = SOURCE.replace("The result is returned.", "Result is. Be gone.")
    rise = bad[1] + bad[2] - bad[0]
    [result, same], [judged] = (
        load_guard(cola_guard).check(SOURCE, [rewrite, SOURCE]),
        Judge(home, cola_judge).label([(SOURCE, rewrite)]),
    )
    assert (result.risk, judged.severity) == pytest.approx((4 * (rise - 0.5), rise), abs=1e-4)
    assert (same.passed, same.risk) == (True, None)


def test_8_bit_answers_are_close_and_do_not_depend_on_the_batch(home, nli_guard, guard, short):
    small = making.quantised(home, nli_guard)
    questions, classifier = list(zip(short[:20], short[20:40], strict=True)), load_guard(small).classifier
    together = classifier.ask(questions)
    assert together == [classifier.ask([question])[0] for question in questions] != guard.classifier.ask(questions)
    assert [a.bad for a in together] == pytest.approx([a.bad for a in guard.classifier.ask(questions)], abs=0.5)
    assert making.quantised(home, nli_guard).digest == small.digest != nli_guard.digest


@given(st.lists(st.sampled_from(["word ", "Word", ". ", ", ", "\n", "x" * 300, " " * 200]), min_size=1, max_size=150))
def test_sentences_hold_all_of_a_text_in_pieces_that_fit(parts):
    if (text := "".join(parts)).strip():
        found = Passage(text).sentences
        assert "".join("".join(text[s.span.start : s.span.end] for s in found).split()) == "".join(text.split())
        assert max(len(sentence.text) for sentence in found) <= 450


def test_a_changed_file_stops_a_guard(home, cola_guard):
    bundle = making.with_guard_settings(
        home, cola_guard, load_guard(cola_guard).settings.model_copy(update={"threshold": 7})
    )
    (bundle.path / "tokenizer.json").unlink()
    with pytest.raises(Unavailable, match=r"tokenizer\.json: missing"):
        load_guard(bundle)


def test_labels_that_say_nothing_must_be_named(home, tmp_path):
    folder = tiny.save_model(tmp_path, labels=("LABEL_0", "LABEL_1"))
    with pytest.raises(BadInput, match="--good-label"):
        add_model(home, "unnamed", folder, kind="judge")
    assert (
        add_model(home, "unnamed", folder, kind="judge", good_label="1").manifest.spec["signature"]["good"] == "LABEL_1"
    )


def test_a_guard_runs_without_torch_or_the_lab(nli_guard):
    script = f"""
import sys, pathlib
from guards.loading import load_guard, Bundle
load_guard(Bundle.open(pathlib.Path({str(nli_guard.path)!r}))).check("It is so.", ["It is thus."])
print(sorted({{"torch", "transformers", "lab", "scipy"}} & sys.modules.keys()))"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "[]\n"


def test_check_keeps_every_row_and_caches_no_text(lab, home, nli_guard, cola_guard):
    rows = [
        {"source_text": SOURCE, "rewrite": SOURCE},
        {"source_text": "It cost 4711 pounds.", "rewrite": "It cost 4712 pounds."},
        {"source_text": SOURCE, "rewrite": ""},
        {"source_text": SOURCE},
    ]
    command = (
        "guard",
        "check",
        write_jsonl("in.jsonl", rows),
        "--guard",
        "nli-guard",
        "--guard",
        "cola-guard",
        "--out",
    )
    result = lab(*command, "o.jsonl", "--json")
    checked = read_jsonl("o.jsonl")
    assert [row["passed"] for row in checked] == [True, False, False, None]
    assert (checked[0]["reasons"], checked[1]["reasons"][0]["guard"]) == ([], "nli-guard")
    assert (result.code, result.json["errors"], result.json["rejected"]["nli-guard"]["number"]) == (0, 1, 1)
    assert "not certified" in result.err
    assert b"4711 pounds" not in home.cache.path.read_bytes()
    assert b"became" not in home.cache.path.read_bytes()
    assert [lab(*command, out).code for out in ("o.csv", "o.parquet")] == [0, 0]
    assert Path("o.csv").read_text().count("\n") == 5


@pytest.mark.parametrize(
    ("source", "rewrite", "kinds"),
    [
        ("It draws 5 mW.", "It draws 5 MW.", ["symbol"]),
        ("It has 50+ staff.", "It has 50 staff.", ["symbol"]),
        ("So x < y holds.", "So x > y holds.", ["symbol"]),
        ("Sales fell. Costs rose.", "Sales fell. Costs rose. Costs rose. Costs rose.", ["repeated"]),
        ("Costs rose. Costs rose.", "Costs rose! COSTS ROSE.", []),
    ],
)
def test_nothing_hides_in_a_sentence_that_kept_its_words(guard, source, rewrite, kinds):
    assert [reason.kind for reason in guard.check(source, [rewrite])[0].reasons] == kinds


def test_splitting_or_merging_alone_costs_no_model_and_hides_no_sign(guard, asked):
    source, merged = "It draws 5 mW. So... It stays cool.", "It draws 5 mW, so it stays cool. :)"
    assert (guard.check(source, [merged])[0].passed, guard.check(merged, [source])[0].passed, asked) == (True, True, [])
    guard.check(source, [merged.replace("mW", "MW")])
    assert asked


@pytest.mark.parametrize("task", ["meaning", "readability"])
def test_a_built_in_certificate_holds_under_todays_rules_and_no_others(task, nli_guard, monkeypatch):
    spec = nli_guard.spec_of("guard", GuardSpec).model_copy(update={"settings": Recipe.read(task).settings})
    assert spec.certified_catch >= 0.9
    monkeypatch.setattr("guards.settings.RULES", RULES + 1)
    assert spec.certified_catch is None


def test_a_built_in_guard_from_before_a_change_of_rules_is_built_again(own_home, nli_guard, monkeypatch):
    built = []
    bring(own_home, nli_guard)
    monkeypatch.setitem(catalogue.BUILT_IN, "meaning", lambda _: built.append(1) or nli_guard)
    for rules, builds in (RULES, 1), (RULES, 1), (RULES + 1, 2):
        monkeypatch.setattr(catalogue, "RULES", rules)
        catalogue.install(own_home, "meaning")
        assert len(built) == builds
