from pathlib import Path

import pytest

from lab.exclusions import open_exclusions
from lab.files.options import ReadOptions
from labcore.engine.errors import BadInput
from tests import made_up
from tests.conftest import write_jsonl


def excluded(home, *references, **read):
    with open_exclusions(home, references, ReadOptions(**read)) as exclusions:
        return {each.text for each in exclusions.examples()}


@pytest.mark.parametrize("header", ["original,text", "source_text,rewrite", "Source Text,generation"])
def test_both_sides_of_a_pair_are_excluded(home, header):
    Path("pairs.csv").write_text(f"{header}\nThe first.,The second.\n")
    assert excluded(home, "pairs.csv") == {"The first.", "The second."}


@pytest.mark.parametrize("read", [{"sheet": "Data"}, {"text_column": "essay"}, {"id_column": "n"}, {"format": "lines"}])
def test_options_that_were_meant_for_other_files_do_not_apply(home, read):
    Path("trained.csv").write_text("id,text\n1,The first.\n")
    assert excluded(home, "trained.csv", **read) == {"The first."}


def test_a_prompt_beside_a_text_is_not_excluded(home):
    assert excluded(home, write_jsonl("trained.jsonl", [{"inputs": "Write.", "text": "Owls."}])) == {"Owls."}


def test_options_apply_where_they_fit(home):
    Path("trained.csv").write_bytes("essay,grade\nCaf\u00e9.,A\n".encode("cp1252"))
    assert excluded(home, "trained.csv", text_column="essay", encoding="cp1252") == {"Caf\u00e9."}


def test_a_row_that_cannot_be_read_is_not_passed_over(home):
    with pytest.raises(BadInput, match="line 2: its text is not a string"):
        excluded(home, write_jsonl("trained.jsonl", [{"text": "Fine."}, {"text": 7}]))


def test_a_folder_with_a_sets_name_counts_only_if_it_holds_texts(own_home, build):
    build(rows := made_up.rows(240))
    Path("s").mkdir()
    write_jsonl("s/rows.jsonl", rows)
    assert len(in_the_set := excluded(own_home, "s")) == 120
    Path("s/more.txt").write_text("One more.")
    assert excluded(own_home, "s") == in_the_set | {"One more."}
