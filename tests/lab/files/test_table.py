import csv
import io
import json
import tracemalloc
from pathlib import Path

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from lab.files.options import ReadOptions
from lab.files.output import write_rows
from lab.files.table import open_table
from labcore.engine.errors import BadInput

ROWS = [("007", ' Café, "naïve"; two\r\nlines\t€ '), ("1e3", "NA"), ("x", "=1+1")]
RECORDS = [{"id": id_, "text": text} for id_, text in ROWS]


def read(name, content=None, **options):
    if content is not None:
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    with open_table(name, ReadOptions(**options)) as table:
        return [(each.id, each.error or each.text) for each in table.texts()]


def delimited(separator=",", header=("id", "text"), above="", between="", **dialect):
    out = io.StringIO()
    out.write(above)
    for row in [header, *ROWS]:
        csv.writer(out, delimiter=separator, **dialect).writerow(row)
        out.write(between)
    return out.getvalue()


LINES = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in RECORDS)
SAVED = {
    "plain.csv": delimited(),
    "semicolons.csv": delimited(";"),
    "bars.csv": delimited("|"),
    "tabs.tsv": delimited("\t"),
    "tabs-named.CSV": delimited("\t"),
    "all-quoted.tsv": delimited("\t", quoting=csv.QUOTE_ALL),
    "bom.csv": delimited().encode("utf-8-sig"),
    "excel-unicode.txt": delimited("\t").encode("utf-16"),
    "big-endian.csv": delimited().encode("utf-16-be"),
    "title.csv": delimited(";", above='"Scans", as exported\nText, all of it\n\n'),
    "sep-line.csv": delimited(";", above="sep=;\r\n"),
    "blank-rows.csv": delimited(between="\r\n,\r\n  \r\n"),
    "header-case.csv": delimited(header=(" ID", "Text ")),
    "no-extension": delimited(),
    "lines.jsonl": LINES,
    "lines.json": LINES,
    "lines.log": LINES,
    "windows.jsonl": LINES.replace("\n", "\r\n\r\n").replace('"text"', '"Text"').encode("utf-16"),
    "array.json": json.dumps(RECORDS, indent=2).encode("utf-8-sig"),
    "array-utf16.jsonl": json.dumps(RECORDS).encode("utf-16"),
    "wrapped.json": json.dumps({"exported": "today", "data": RECORDS}),
    "pretty.json": "\n".join(json.dumps(record, indent=1) for record in RECORDS),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_file_as_people_save_it_reads_as_a_clean_one(name):
    assert read(name, SAVED[name]) == ROWS


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_joined_files_read_as_one_though_each_has_a_byte_order_mark(quoting):
    assert read("joined.csv", 2 * delimited(quoting=quoting).encode("utf-8-sig")) == 2 * ROWS


def test_a_code_page_is_asked_for_and_never_guessed():
    with pytest.raises(BadInput, match=r"--encoding.*cp1252"):
        read("excel.csv", delimited().encode("cp1252"))
    assert read("excel.csv", encoding="windows-1252") == ROWS


def test_parquet_reads():
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(RECORDS), "rows.parquet")
    assert read("rows.parquet") == ROWS


def test_a_workbook_reads_past_notes_and_a_title_with_ids_as_shown():
    book = openpyxl.Workbook()
    book.active.append(["Some notes"])
    sheet = book.create_sheet("Data")
    for row in [["Scans"], [], [None, "ID", "Text"], [None, 7, "One_x000D_\ntext"], [], [None, 8.0, "Two"]]:
        sheet.append(row)
    sheet["B4"].number_format = "000"
    book.save("book.xlsx")
    assert read("book.xlsx") == [("007", "One\r\ntext"), (8, "Two")]
    book.copy_worksheet(sheet)
    book.save("book.xlsx")
    with pytest.raises(BadInput, match="--sheet"):
        read("book.xlsx")
    assert len(read("book.xlsx", sheet="data")) == 2


def test_bare_quotes_in_a_tsv_are_text():
    content = '\ufeffQuality\t#1 String\n1\t"No," he said.\n0\t"Whole."\n1\t"Never closed\n'
    expected = [(1, '"No," he said.'), (2, '"Whole."'), (3, '"Never closed')]
    assert read("pairs.txt", content, text_column="#1 String") == expected
    with pytest.raises(BadInput, match="columns are: quality, 1_string"):
        read("pairs.txt")


def test_a_file_without_a_header_loses_no_row():
    content = "a\t1\t\tThe first row is a whole sentence.\nb\t0\t*\tSecond.\n"
    expected = [(1, "The first row is a whole sentence."), (2, "Second.")]
    assert read("bare.tsv", content) == read("bare.tsv", text_column="4") == expected
    marks = read("marks.tsv", "The first row is a whole sentence.\tx\n😀 !!!\t\nThird.\ty\n", text_column="1")
    assert marks[1] == (2, "😀 !!!")


def test_a_value_is_never_taken_for_the_header():
    assert read("b.csv", ",text,kind\n0,One,document\n1,Two,email\n") == [(1, "One"), (2, "Two")]
    with pytest.raises(BadInput, match="columns are: id, content, type"):
        read("a.csv", "id,content,type\na,One,text\nb,Two,text\n")


def test_a_table_inside_a_text_is_never_taken_for_the_files_own():
    text = "Here it is:\n| ID | Text | Score |\n|---|---|---|\n| a | b | c |"
    assert read("a.csv", f'id,text\nx,One\ny,"{text}"\nz,Three\n') == [("x", "One"), ("y", text), ("z", "Three")]
    assert read("b.csv", "text\nOne\nCall; text\nThree\n") == [(1, "One"), (2, "Call; text"), (3, "Three")]


def test_in_a_single_column_commas_are_text():
    assert read("one.csv", 'text\nYes, and no; maybe\n"Two\nlines"\n') == [(1, "Yes, and no; maybe"), (2, "Two\nlines")]


@pytest.mark.parametrize(
    "prose",
    [
        "\tIndented, once.\n\tAnd, twice.\n",
        "First, text, then more.\r\n\r\nText\n",
        "[1] Cited.",
        "Name:\tJo\nDocument:\tEssay one\n\nFirst.\n\nSecond.",
        "Text:\tMacbeth\n\tIndented.\n",
    ],
)
def test_a_text_file_is_one_text(prose):
    assert read("essay.txt", prose) == [("essay.txt", prose)]


def test_lines_and_folders(tmp_path):
    assert read("each.txt", "One \r\n\nTwo", format="lines") == [(1, "One "), (3, "Two")]
    (tmp_path / "essays" / "b").mkdir(parents=True)
    for name in ("b/2.md", "007.txt", ".hidden.txt"):
        (tmp_path / "essays" / name).write_text(name)
    assert read("essays") == [("007.txt", "007.txt"), ("b/2.md", "b/2.md")]


def test_a_broken_row_keeps_its_place():
    rows = read("rows.jsonl", '{"text": "a"}\n{"text": "b\n{"id": 9}\n{"text": 5}\n{"text": "c"}')
    assert [id_ for id_, _ in rows] == [1, 2, 9, 4, 5]
    assert [text.partition(":")[0] for _, text in rows] == ["a", "line 2", "line 3", "line 4", "c"]
    assert "without quotes" in read("rows.csv", "id,text\n1,one, two\n")[0][1]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("empty.csv", "", "no rows"),
        ("header.csv", "id,text\n", "no rows"),
        ("other.csv", "id,body\n1,Hello there\n", "columns are: id, body"),
        ("twice.csv", "text,Text\na,b\n", "more than one column"),
        ("open.csv", 'id,text\n1,fine\n2,"never closed\n3,lost\n', "line 3"),
        ("cut.json", '[{"text": "a"}, {"te', "not valid JSON"),
        ("fake.xlsx", "id,text\n", "not the xlsx file"),
        ("paper.pdf", "%PDF-1.7", "a PDF"),
        ("absent.csv", None, "No such file"),
    ],
)
def test_a_file_that_cannot_be_read_names_the_cause(name, content, message):
    with pytest.raises(BadInput, match=message):
        read(name, content)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.text(st.sampled_from("a=+-@'\",;|\t\r\n é😀"), min_size=1).filter(str.strip), min_size=1, max_size=5),
    st.sampled_from(["csv", "jsonl", "parquet"]),
)
def test_what_we_write_reads_back_unaltered(texts, extension):
    write_rows(Path(f"out.{extension}"), {"id": str, "text": str}, [{"id": text, "text": text} for text in texts])
    assert read(f"out.{extension}") == [(text, text) for text in texts]


def test_parquet_takes_rows_without_an_id_and_a_column_of_numbers_and_words():
    write_rows(Path("out.parquet"), {"group": str}, [{"group": 7}, {"group": "b"}, {}])
    assert pyarrow.parquet.read_table("out.parquet").to_pydict() == {"group": ["7", "b", None]}


def test_users_text_cannot_run_as_a_formula():
    texts = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", " =1"]
    write_rows(Path("out.csv"), {"id": str, "log_odds": float}, [{"id": text, "log_odds": -1.5} for text in texts])
    with Path("out.csv").open(newline="") as file:
        assert [(row["id"], row["log_odds"]) for row in csv.DictReader(file)] == [(f"'{t}", "-1.5") for t in texts]


@pytest.mark.parametrize("extension", ["csv", "jsonl", "json"])
def test_memory_does_not_grow_with_the_rows(extension):
    def peak(count):
        rows = [{"id": n, "text": "word " * 400} for n in range(count)]
        path = Path(f"big.{extension}")
        path.write_text(json.dumps(rows)) if extension == "json" else write_rows(path, {"id": str, "text": str}, rows)
        tracemalloc.start()
        with open_table(path) as table:
            assert sum(1 for _ in table.texts()) == count
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(6_000) < 1.5 * peak(600)


@pytest.mark.parametrize("key", ["inputs", "text"])
@pytest.mark.parametrize("indent", [None, 2])
def test_an_object_that_holds_a_list_of_texts_reads_on_one_line_too(key, indent):
    assert read("a.json", json.dumps({key: ["a b", "c d"]}, indent=indent)) == [(1, "a b"), (2, "c d")]


def test_lines_of_prose_with_a_comma_each_are_not_cut_at_it():
    lines = ["Well, this is the first text of the two.", "Yes, this is the second text of the two."]
    with pytest.raises(BadInput, match="may be part of its texts"):
        read("a.csv", "\n".join(lines))
    assert read("a.csv", format="lines") == list(enumerate(lines, 1))
