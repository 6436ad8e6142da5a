import textwrap
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lab.models.adding import add_model
from lab.rewriting import Rewriting
from labcore.engine.blocks import blocks
from labcore.engine.errors import BadInput
from labcore.engine.verbatim import verbatim
from labcore.engine.words import changed_share, changed_shares
from tests.conftest import read_jsonl, write_jsonl

PROSE = "The council repaired the old bridge in about 40 days, and the traffic is lighter now."
BETTER = "The council fixed the old bridge in about 40 days, and the traffic is thinner now."
DOCUMENT = f"""# The council repaired it.

{PROSE}

- The council repaired one thing.
- It repaired another.

```
the council repaired(x)
```

> The council repaired the road, and it is lighter now.

What the council repaired\r
\r
  {PROSE}  \U0001f600
"""


def reworded(text):
    return text.replace("repaired", "fixed").replace("lighter", "thinner")


@pytest.fixture
def rewrite(home, scripted, facts_guard):
    def run(text, answer, settings="", **options):
        scripted(answer, settings=settings)
        return Rewriting(home, "scripted", ["facts-guard"], "tiny").rewrite(text, **options)

    return run


def test_only_prose_changes_and_every_block_is_reported(rewrite):
    result = rewrite(DOCUMENT, reworded)
    assert result.text == DOCUMENT.replace(PROSE, BETTER).replace("  \U0001f600", " \U0001f600")
    kinds = ["heading", "paragraph", "list", "code", "quotation", "heading", "paragraph"]
    assert [(each.kind, each.outcome) for each in result.paragraphs] == [
        (kind, "rewritten" if kind == "paragraph" else "kept") for kind in kinds
    ]


@pytest.mark.parametrize(
    ("answer", "kind"),
    [
        (BETTER.replace("40", "50"), "number"),
        (BETTER.replace("about ", ""), "qualifier"),
        (PROSE.upper(), "unchanged"),
        (PROSE.replace("repaired", "fixed"), "unchanged"),
        ("", "unfinished"),
        ((BETTER, "length"), "unfinished"),
        (f'"{BETTER}"', "verbatim"),
        (f"Here it is\n\n{BETTER}", "format"),
        (BETTER.replace("old", "**old**"), "verbatim"),
        (BETTER.rstrip("."), "format"),
        (f"- {BETTER}", "format"),
    ],
)
def test_a_paragraph_without_a_passing_candidate_stays_as_it_was_written(rewrite, answer, kind):
    text = f" {PROSE.replace(' old ', '  old ')}\n"
    result = rewrite(text, lambda _: answer)
    [paragraph] = result.paragraphs
    assert (result.text, result.changed, paragraph.outcome) == (text, False, "rejected")
    assert paragraph.reason == f"no candidate passed: {kind} (1)"


@pytest.mark.parametrize(
    "kept",
    [
        '"we repaired it"',
        "\u2018it's repaired\u2019",
        "`repaired()`",
        "[repaired](a.html)",
        "www.repaired.org",
        "**repaired**",
        "$repaired_2$",
        "repaired.org/docs",
        "'the workers' repaired bridge'",
        '"we\nrepaired  it"',
    ],
)
def test_a_quotation_link_or_piece_of_code_inside_prose_survives(rewrite, kept):
    text = f"{PROSE} The notice reads {kept} today."
    assert rewrite(text, lambda t: reworded(t).replace("old", "aged")).text == text
    careful = rewrite(text, lambda t: t.replace(PROSE, BETTER.replace("old", "aged")))
    assert (careful.changed, kept in careful.text) == (True, True)


def test_by_sentence_a_bad_sentence_is_left_and_the_good_one_is_served(rewrite):
    text = f"{PROSE}\nIt may cost 12 coins."
    result = rewrite(text, lambda t: reworded(t).replace("old", "aged").replace("12", "13"), 'unit = "sentence"')
    assert result.text == f"{BETTER.replace('old', 'aged')}\nIt may cost 12 coins."


def test_by_sentence_a_bolder_draft_is_taken_only_if_the_best_change_too_little(rewrite, monkeypatch):
    monkeypatch.setattr("serving.rewriting.rewriter._risk", lambda each: changed_share(PROSE, each.text))
    timid = PROSE.replace("repaired", "fixed")
    bold = BETTER.replace("old", "aged").replace("now", "today")

    def served(text):
        drafts = iter([timid, BETTER, bold, bold])
        return rewrite(text, lambda t: next(drafts) if t == PROSE else t, 'unit = "sentence"').text

    assert served(f"{PROSE} Good.") == f"{BETTER} Good."
    rest = " The people of the town had waited a long time for it."
    assert served(PROSE + rest) == bold + rest


def test_fixed_qualifiers_reject_a_hedge_that_the_guard_lets_in(rewrite):
    hedged = BETTER.replace("is thinner", "seems thinner")
    assert rewrite(PROSE, lambda _: hedged).text == hedged
    [paragraph] = rewrite(PROSE, lambda _: hedged, "fixed_qualifiers = true").paragraphs
    assert [each.message for each in paragraph.candidates[0].objections] == ['"seems" was added']
    assert rewrite(PROSE, reworded, "fixed_qualifiers = true").text == BETTER


def test_a_margin_rejects_what_passes_narrowly(rewrite):
    [paragraph] = rewrite(PROSE, reworded, "margin = 5000").paragraphs
    assert (paragraph.outcome, paragraph.reason) == ("rejected", "no candidate passed: close (1)")


def test_choosing_by_score_takes_the_detectors_lowest_and_names_it(rewrite, detector):
    drafts = [BETTER.replace("fixed", verb) for verb in ("fixed", "mended", "restored", "patched")]
    rest = iter(drafts)
    result = rewrite(PROSE, lambda _: next(rest), 'choose = "lowest-score"')
    assert result.text == min(drafts, key=lambda text: detector.score([text])[0].log_odds)
    assert result.chosen_by == detector.digest


def test_paragraphs_past_the_time_budget_stay_and_say_so(rewrite):
    late = PROSE.replace("bridge", "tunnel")
    result = rewrite(f"{PROSE}\n\n{late}\n\n{PROSE}", lambda t: time.sleep(5 * (t == late)) or reworded(t), seconds=2)
    assert [each.outcome for each in result.paragraphs] == ["rewritten", "out of time", "out of time"]
    assert result.text == f"{BETTER}\n\n{late}\n\n{PROSE}"


def test_a_server_gets_the_prompt_byte_for_byte_with_its_key_and_a_seed_for_each_draft(
    home, facts_guard, tmp_path, monkeypatch
):
    from tests.chat_server import chat_server

    monkeypatch.setenv("WRITER_KEY", "secret")
    (tmp_path / "s.toml").write_text('[[prompt.messages]]\nrole = "user"\ncontent = " {a}\\n\\n{text} \\n"')
    with chat_server(lambda _: BETTER) as server:
        source = f"big@{server.url},key=WRITER_KEY"
        bundle = add_model(home, "chatty", source, kind="rewriter", settings=tmp_path / "s.toml")
        for seed in (1, 1, 2):
            assert Rewriting(home, "chatty", ["facts-guard"]).rewrite(PROSE, seed).text == BETTER
    first, again, other = ({each.body["seed"] for each in server.requests[n : n + 4]} for n in (0, 4, 8))
    assert (len(first), first == again, first & other) == (4, True, set())
    request = server.requests[0]
    assert request.body["messages"] == [{"role": "user", "content": f" {{a}}\n\n{PROSE} \n"}]
    assert (request.path, request.headers["Authorization"]) == ("/v1/chat/completions", "Bearer secret")
    assert "secret" not in (bundle.path / "bundle.json").read_text()


def test_a_rewriter_refuses_to_run_without_a_guard_of_meaning(home, scripted, cola_guard):
    scripted(reworded)
    with pytest.raises(BadInput, match="guard of meaning"):
        Rewriting(home, "scripted", ["cola-guard"]).rewrite(PROSE)


@pytest.mark.parametrize("out", ["out.jsonl", "out.parquet", "out.csv"])
def test_the_command_keeps_every_row_in_its_place(lab, scripted, facts_guard, out):
    scripted(reworded)
    write_jsonl("in.jsonl", [{"id": "a", "text": PROSE}, {"id": "b", "text": " "}, {"id": "c", "text": "Stay here."}])
    summary = lab(
        "rewrite", "in.jsonl", "--out", out, "--rewriter", "scripted", "--guard", "facts-guard", "--json"
    ).json
    assert (summary["rows"], summary["changed"], summary["errors"]) == (3, 1, 1)
    if out.endswith("jsonl"):
        found = [(row["id"], row["text"], row["changed"]) for row in read_jsonl(out)]
        assert found == [("a", BETTER, True), ("b", None, None), ("c", "Stay here.", False)]


def test_a_failing_server_ends_the_job_and_a_rerun_asks_only_for_the_rest(lab, scripted, facts_guard):
    broken = {"tunnel"}
    server = scripted(lambda text: 500 if broken & set(text.split()) else reworded(text))
    write_jsonl("in.jsonl", [{"text": PROSE}, {"text": PROSE.replace("bridge", "tunnel")}])
    command = ("rewrite", "in.jsonl", "--out", "o.jsonl", "--rewriter", "scripted", "--guard", "facts-guard")
    failed = lab(*command)
    assert (failed.code, "answered 500" in failed.err) == (3, True)
    broken.clear(), server.requests.clear()
    assert (lab(*command).code, len(server.requests)) == (0, 4)


def test_words_changed_counts_words_and_not_case_or_marks():
    assert changed_share("One two three four.", "one, two three FOUR!") == 0
    assert changed_share("a b c d e f g h i j", "a b x d e f g h i") == 0.2


LINES = [
    "# Title",
    "- item",
    "1. item",
    "> quote",
    "```",
    "    code",
    "",
    " ",
    "| a |",
    "|---|",
    "<p>",
    "\u2022 dot",
    PROSE,
]


@given(st.lists(st.sampled_from(LINES) | st.text(max_size=8)), st.sampled_from(["\n", "\r\n", "\r"]))
def test_blocks_are_trimmed_in_order_and_apart(lines, newline):
    text = newline.join(lines)
    found = blocks(text)
    edges = [edge for block in found for edge in (block.start, block.end)]
    assert edges == sorted(edges)
    assert all(text[block.start : block.end] == text[block.start : block.end].strip() != "" for block in found)


def test_an_essay_pasted_with_single_breaks_and_indents_is_read_as_paragraphs():
    line = f"{PROSE} {PROSE}"
    for text in (f"{line}\n{line}", f"\t{line}\n\n\t{line}"):
        assert [(b.kind, text[b.start : b.end]) for b in blocks(text)] == [("paragraph", line)] * 2


WRAPPED = f"{PROSE[:-1]} that the funds were given to it by\nLondon officials, who came to see it last May."


@pytest.mark.parametrize(
    ("text", "prose"),
    [
        (f"Introduction\n{PROSE}", [PROSE]),
        (f"**Key findings**\n{PROSE}", [PROSE]),
        (f"**Was it repaired?**\n\n{PROSE}", [PROSE]),
        (f"\ufeff# Title\n\n{PROSE}", [PROSE]),
        (f"Dear Sam,\n{PROSE}\nBest wishes,\nAlex", [PROSE]),
        (WRAPPED, [WRAPPED]),
        (textwrap.fill(f"{PROSE} " * 4, 60), [textwrap.fill(f"{PROSE} " * 4, 60)]),
        (f"{PROSE[:-1]} said Mr\nJones of the council.", []),
        (f"\u25cf {PROSE}\n\u25cf {PROSE}", []),
        (f"\u2705 {PROSE}\n\u2022{PROSE}\nA. {PROSE}", []),
        (f"Steps:\n2. {PROSE}", []),
        (f"- One\n- Two\n{PROSE} {PROSE}", [f"{PROSE} {PROSE}"]),
        (f"\t{PROSE} {PROSE}\n\n\t{PROSE}", [f"{PROSE} {PROSE}", PROSE]),
        (f"---\ntitle: One\n\nabout: {PROSE}\n---\n{PROSE}", [PROSE]),
        (f"name\tnote\nbridge\t{PROSE}", []),
        (f'"{PROSE}\n\n"{PROSE}"', []),
        ("$$\nx = y.\n$$", []),
    ],
)
def test_only_what_is_surely_prose_is_offered_for_rewriting(text, prose):
    assert [text[each.start : each.end] for each in blocks(text) if each.kind == "paragraph"] == prose


def test_quotations_may_not_change_places(rewrite):
    text = f'{PROSE} She called it "reckless" and he called it "bold" today.'
    swapped = f'{BETTER.replace("old", "aged")} She called it "bold" and he called it "reckless" today.'
    assert rewrite(text, lambda _: swapped).paragraphs[0].reason == "no candidate passed: verbatim (1)"


def test_a_text_that_a_server_refuses_is_kept_and_the_others_go_on(rewrite):
    long = PROSE.replace("bridge", "tunnel")
    result = rewrite(f"{long}\n\n{PROSE}", lambda t: 400 if t == long else f"<think>\nHm.</think>\n\n{reworded(t)}")
    assert (result.text, [each.outcome for each in result.paragraphs]) == (f"{long}\n\n{BETTER}", ["kept", "rewritten"])


def test_each_paragraphs_share_is_its_own_where_a_rewrite_merges_them():
    source = f"{PROSE}\n\n{PROSE}"
    spans = [(0, len(PROSE)), (len(PROSE) + 2, len(source))]
    assert changed_shares(source, spans, f"{BETTER} {PROSE[:-1]}!") == [2 / 16, 0]


def test_apostrophes_are_not_quotations():
    assert list(verbatim("It's the writers' view that the 12\" pipe cost $5 or $6, and they don't mind.")) == []
