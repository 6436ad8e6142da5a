from pathlib import Path

import pyarrow.parquet
import pytest

from lab.files.examples import open_examples
from lab.files.options import LabelOptions
from labcore.engine.errors import BadInput
from tests.conftest import write_jsonl


def read(*files, **labels):
    with open_examples(files, None, LabelOptions(**labels)) as examples:
        return list(examples())


@pytest.mark.parametrize("gap", ["", None, float("nan"), "NaN", "NA", "n/a", "#N/A", "NULL"])
def test_a_mark_for_a_missing_group_ties_no_rows(gap):
    rows = [{"text": "Hello.", "label": "ai", "group": group} for group in (gap, "Nancy", gap)]
    assert [each.group for each in read(write_jsonl("a.jsonl", rows))] == [None, "Nancy", None]


@pytest.mark.parametrize("ai_value", ["1", "1.0"])
def test_a_whole_number_is_the_same_label_and_group_with_a_point_or_without(ai_value):
    Path("pandas.csv").write_text("text,label,group\nOne.,1.0,12.0\nTwo.,0.0,\nThree.,0.0,1.10\n")
    write_jsonl("more.jsonl", [{"text": "Four.", "label": 1, "group": 12}])
    found = read("pandas.csv", "more.jsonl", ai_value=ai_value, human_value="0")
    assert [(e.label, e.group) for e in found] == [("ai", "12"), ("human", None), ("human", "1.10"), ("ai", "12")]


def test_a_magnitude_that_is_no_number_names_its_row():
    [example] = read(write_jsonl("a.jsonl", [{"id": 41, "text": "Hello.", "label": "ai", "magnitude": "large"}]))
    with pytest.raises(BadInput, match='"large" of id 41'):
        _ = example.magnitude


def test_edits_and_a_spreadsheet_of_labelled_texts_are_written_as_parquet(lab, embedder):
    write_jsonl("edits.jsonl", [{"original": "The cat sat down.", "text": "A dog stood up.", "degree": 2}])
    Path("labelled.csv").write_text("text;label;magnitude\nIt rained.;ai;0,25\n")
    lab("sets", "edits", "edits.jsonl", "labelled.csv", "--out", "out.parquet", "--embedder", "tiny-embedder")
    given, original, edit = pyarrow.parquet.read_table("out.parquet").to_pylist()
    assert (given["magnitude"], original["magnitude"], edit["degree"]) == (0.25, 0, "2")
