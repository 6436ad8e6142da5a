import random
from collections import Counter
from itertools import product
from pathlib import Path

import pytest

from lab.files.output import write_rows
from tests import made_up
from tests.conftest import split_rows, write_jsonl


def ids(built, split):
    return {row["id"] for row in split_rows(built, split)}


@pytest.mark.parametrize("with_ids", [True, False])
def test_the_same_seed_gives_the_same_bytes_whatever_the_order(build, with_ids):
    rows = made_up.rows(400)
    rows += [row | {"id": "again", "text": row["text"].upper()} for row in rows[:100]]
    rows = [row | {"group": n // 3, "id": row["id"] if with_ids else None} for n, row in enumerate(rows)]
    first = build(rows).json
    random.Random(0).shuffle(rows)
    assert build(rows, name="shuffled").json["digest"] == first["digest"]
    assert build(rows, "--seed", 1, name="reseeded").json["digest"] != first["digest"]
    assert first["supply"]["repeats"] == 100


def test_a_spreadsheet_of_the_same_rows_gives_the_same_set(lab, build):
    rows = made_up.rows(200)
    for name, part in {"a.csv": rows[:90], "b.csv": rows[90:]}.items():
        write_rows(
            Path(name), dict.fromkeys(rows[0], str), [row | {"label": f" {row['label'].upper()}"} for row in part]
        )
    built = lab("sets", "build", "t", "--from", "b.csv", "a.csv", "--dev", 60, "--test", 60, *made_up.LENGTHS, "--json")
    assert built.json["digest"] == build(rows).json["digest"]


def test_splits_are_even_by_length_and_label(build):
    built = build(made_up.rows(120))
    for split in ("dev", "test"):
        lengths = [(len(row["text"].split()) // 20, row["label"]) for row in split_rows(built, split)]
        assert list(Counter(lengths).values()) == [10] * 6
    assert built.json["splits"]["test"]["lowest_certifiable_false_alarms"] == pytest.approx(1 - 0.05 ** (1 / 30))


def test_one_label_alone_is_drawn_by_length(build):
    built = build(made_up.rows(150, labels=["ai"]), dev=0, test=100).json
    assert (built["splits"]["test"]["strata"], built["tells"]) == ({"short ai": 34, "medium ai": 33, "long ai": 33}, {})


def test_no_group_copy_or_passage_falls_in_both_splits(build):
    dice, rows = random.Random(1), []
    for family, row in enumerate(made_up.rows(270)[2::3]):
        words = row["text"].split()
        rows += [
            row | {"group": f"g{family}"},
            row | {"id": f"edit {family}", "text": " ".join([*words[:20], "changed", *words[21:]])},
            row | {"id": f"passage {family}", "text": " ".join(words[10:22])},
            row | {"id": f"kin {family}", "text": made_up.text(dice, 30), "group": f"g{family}"},
        ]
    built = build(rows, dev=120, test=120)
    for a, b in product(split_rows(built, "dev"), split_rows(built, "test")):
        assert a["group"] is None or a["group"] != b["group"]
        assert made_up.overlap(a["text"], b["text"]) < 0.5


def test_what_is_excluded_stays_out_as_a_copy_a_passage_or_a_group(build):
    rows = [row | {"group": row["id"]} for row in made_up.rows(240)]
    trained = [{"text": f"{made_up.text(random.Random(n), 300)} {row['text']}"} for n, row in enumerate(rows[:30])]
    trained += [{"text": " ".join(row["text"].split()[2:10]).upper()} for row in rows[30:60]]
    trained += [{"text": "Something else.", "group": row["group"]} for row in rows[60:90]]
    built = build(rows, "--exclude", write_jsonl("trained.jsonl", trained))
    assert not (ids(built, "dev") | ids(built, "test")) & {row["id"] for row in rows[:90]}
    other = build(rows, "--exclude", "s/test", name="other")
    assert not (ids(other, "dev") | ids(other, "test")) & ids(built, "test")


def test_groups_are_tied_through_rows_that_are_not_drawn(build):
    rows = made_up.rows(900)
    humans, ais = rows[:600:2], rows[1::2]
    paired = [row | {"group": f"g{n}"} for side in (humans, ais[:300]) for n, row in enumerate(side)]
    excluded = write_jsonl("trained.jsonl", [row["text"] for row in humans[:150]])
    built = build(paired, "--exclude", excluded, dev=12, test=12)
    assert min(int(row["group"][1:]) for split in ("dev", "test") for row in split_rows(built, split)) >= 150
    # Each of these human texts is in two groups, which makes those groups one.
    twice = [
        row | {"group": f"{n}{side}", "id": None}
        for n, pair in enumerate(zip(humans[:90], ais, strict=False))
        for side in "ab"
        for row in (pair[0], ais[n + 200 * (side == "b")])
    ]
    built = build(twice, name="t", dev=60, test=60)
    assert not set.intersection(*({row["group"][:-1] for row in split_rows(built, split)} for split in ("dev", "test")))


def test_an_edited_record_of_the_set_is_caught(lab, build):
    record = Path(build(made_up.rows(120)).json["splits"]["dev"]["path"]).with_name("set.json")
    record.write_text(record.read_text().replace('"human_clusters":30', '"human_clusters":999'))
    assert "set.json: edited" in lab("sets", "verify", "s").err


def test_verify_names_every_set_that_changed(lab, build):
    for seed, name in enumerate(["first", "second"]):
        Path(build(made_up.rows(120, seed=seed), name=name).json["splits"]["dev"]["path"]).unlink()
    result = lab("sets", "verify")
    assert (result.code, '"first" changed' in result.err, '"second" changed' in result.err) == (1, True, True)


def test_a_cell_that_an_error_quotes_cannot_steer_the_terminal(build):
    assert 'the label "\\x07ai" is neither human nor ai\nIf' in build([{"text": "Hello.", "label": "\aai"}]).err


def test_a_shortage_names_its_stratum_and_its_size(build):
    rows = made_up.rows(240)
    spare = [row for row in rows if row["label"] == "ai" and len(row["text"].split()) >= 40][17:]
    result = build([row for row in rows if row not in spare])
    assert result.code == 2
    assert [line for line in result.err.splitlines() if "short by" in line] == [
        "  long ai (40 or more words): short by 3; it takes 20, and the files have 17 distinct"
    ]


def test_a_text_with_both_labels_is_left_out(build):
    rows = made_up.rows(126)
    built = build([*rows, rows[0] | {"label": "ai"}])
    assert built.json["supply"]["contradictions"] == 1
    assert rows[0]["id"] not in ids(built, "dev") | ids(built, "test")


def test_labels_that_are_numbers_are_never_guessed(build):
    rows = [row | {"label": int(row["label"] == "human")} for row in made_up.rows(120)]
    assert "--ai-value" in build(rows).err
    assert (
        build(rows, "--ai-value", 0, "--human-value", 1).json["digest"]
        == build(made_up.rows(120), name="t").json["digest"]
    )


def test_the_audit_finds_planted_tells_and_spacing_is_repaired(build):
    def marked(row):
        if row["label"] == "human":
            return row | {"text": row["text"].replace(" ", " , ", 1) + " do n't ."}
        return row | {"text": "Certainly! " + row["text"].replace(" ", "\n", 1)}

    built = build(list(map(marked, made_up.rows(300))))
    tells = {tell: found["value"] for tell, found in built.json["tells"].items()}
    assert (
        min(tells[tell] for tell in ("line breaks", "stock opening", "spacing, before repair", "all together")) > 0.95
    )
    assert tells["spacing"] == 0.5
    assert built.json["splits"]["test"]["repaired"] == {"human": 30}
    assert all(row["text"].endswith(" don't.") for row in split_rows(built, "test") if row["label"] == "human")


TAMPERINGS = {
    "edited": (lambda lines: [lines[0].replace('"text": "', '"text": "x'), *lines[1:]], "1 row edited (id {0})"),
    "dropped": (lambda lines: lines[2:], "2 rows missing (ids {0}, {1})"),
    "added": (lambda lines: [*lines, '{"id": "new"}\n'], "1 row added (id new)"),
    "repeated": (lambda lines: [*lines, lines[0]], "1 row added (id {0})"),
    "reordered": (lambda lines: [lines[1], lines[0], *lines[2:]], "2 rows moved (ids {1}, {0})"),
}


@pytest.mark.parametrize("how", TAMPERINGS)
def test_any_change_stops_every_command_that_reads_the_set(lab, build, how):
    built = build(made_up.rows(120))
    run = lab("grade", "s/dev", "--detector", "tiny", "--json").json["run"]
    change, message = TAMPERINGS[how]
    first_ids = [row["id"] for row in split_rows(built, "dev")[:2]]
    file = Path(built.json["splits"]["dev"]["path"])
    file.write_text("".join(change(file.read_text().splitlines(keepends=True))))
    for command in [
        "sets verify s",
        "sets show s",
        "grade s/dev --detector tiny",
        "grade s/test --detector tiny",
        "calibrate s/dev --detector tiny --fpr 0.2 --name c",
        f"compare {run} {run}",
        "sets build t --from s.jsonl --dev 6 --test 6 --exclude s",
        "train detector s.jsonl --name t --exclude s",
    ]:
        result = lab(*command.split())
        assert (result.code, f"dev.jsonl: {message.format(*first_ids)}\n" in result.err) == (1, True), command
    assert build(made_up.rows(120)).json["digest"] == built.json["digest"]
    assert lab("sets", "verify").code == 0


def test_a_name_keeps_its_set(build):
    build(made_up.rows(120))
    assert build(made_up.rows(120, seed=1)).code == 2


def test_files_that_are_named_for_their_label_need_no_such_column(lab, build):
    rows = [{"text": row["text"], "label": row["label"]} for row in made_up.rows(300)]
    human, ai = ([{"text": row["text"]} for row in rows if row["label"] == label] for label in ("human", "ai"))
    files = write_jsonl("Human.jsonl", human), write_jsonl("ai.jsonl", ai)
    named = lab("sets", "build", "named", "--from", *files, "--dev", 60, "--test", 60, *made_up.LENGTHS, "--json")
    assert split_rows(named, "dev") == split_rows(build(rows), "dev")
    other = lab("sets", "build", "n", "--from", write_jsonl("essays.jsonl", ai), "--dev", 6, "--test", 6)
    assert (other.code, "named `human` or `ai`" in other.err) == (2, True)
