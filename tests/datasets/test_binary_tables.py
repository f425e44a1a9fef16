"""Parquet files and workbooks."""

import datetime
import gzip

import pyarrow
import pytest

from probtext.errors import ProbtextError
from tests.datasets.samples import (
    create_parquet,
    create_workbook,
    create_zip,
    read_corpus,
    summarize_documents,
    write_file,
)

COLUMNS = {"id": [7, 8, 9], "Text": ["Café", "two\nlines", None], "labels": [["a", "b, c"], [], None]}
ROWS = [["id", "text", "label"], [7, "Café", 1], [8, 1999, "1;2"], [9, "x", True]]
EXPECTED_ROWS = [("7", "Café", ("1",)), ("8", "1999", ("1", "2")), ("9", "x", ("TRUE",))]


@pytest.mark.parametrize("name", ["t.parquet", "t.parquet.gzip", "t.parquet.gz"])
def test_parquet_columns_are_read(tmp_path, name):
    content = create_parquet(COLUMNS, row_group_size=2)
    path = write_file(tmp_path / name, gzip.compress(content) if name.endswith(".gz") else content)
    assert summarize_documents(read_corpus(path)) == [
        ("7", "Café", ("a", "b, c")),
        ("8", "two\nlines", ()),
        ("9", "", ()),
    ]


@pytest.mark.parametrize(
    "labels",
    [
        [0.0, None, 2.0],
        [[1, 0, 0], [0, 0, 0], [0, 0, 1]],
        pyarrow.array([[0], [], [2]], pyarrow.large_list(pyarrow.int8())),
        pyarrow.array(["0", None, "2"]).dictionary_encode(),
        [[{"name": "0"}], [], [{"name": "2"}]],
        [{"0": True, "2": False}, {"0": False, "2": False}, {"0": False, "2": True}],
    ],
)
def test_parquet_label_types_are_converted(tmp_path, labels):
    path = write_file(tmp_path / "t.parquet", create_parquet({"text": ["a", "b", "c"], "label": labels}))
    assert [document.topics for document in read_corpus(path)] == [("0",), (), ("2",)]


def test_until_applies_to_typed_dates(tmp_path):
    dates = [datetime.datetime(1996, 8, day, 9, 30) for day in (20, 21)]
    files = {
        "t.parquet": create_parquet({"text": ["in", "out"], "date": dates}),
        "t.xlsx": create_workbook({"a": [["text", "date"], ["in", dates[0]], ["out", dates[1]]]}),
    }
    for name, content in files.items():
        assert [d.text for d in read_corpus(write_file(tmp_path / name, content), until="1996-08-20")] == [
            "in"
        ]


def test_workbook_table_is_found_below_title_on_second_sheet(tmp_path):
    sheets = {"About": [["Exported on Monday"]], "Data": [["Reviews"], [], *([None, *row] for row in ROWS)]}
    path = write_file(tmp_path / "t.xlsx", create_workbook(sheets))
    assert summarize_documents(read_corpus(path)) == EXPECTED_ROWS


def test_workbook_with_csv_suffix_is_read(tmp_path):
    path = write_file(tmp_path / "t.csv", create_workbook({"a": ROWS}))
    assert summarize_documents(read_corpus(path)) == EXPECTED_ROWS


def test_sheet_selects_among_several_tables(tmp_path):
    path = write_file(
        tmp_path / "t.xlsx", create_workbook({"Train": ROWS, "Test": ROWS[:2], "Raw": ROWS[1:]})
    )
    with pytest.raises(ProbtextError, match="Give `sheet`: Train, Test"):
        read_corpus(path)
    with pytest.raises(ProbtextError, match="Did you mean Train"):
        read_corpus(path, sheet="trains")
    assert summarize_documents(read_corpus(path, sheet="test")) == EXPECTED_ROWS[:1]
    documents = read_corpus(path, sheet="Raw", no_header=True, id_column=1, text_column=2, label_column=3)
    assert summarize_documents(documents) == EXPECTED_ROWS


def test_merged_cell_applies_to_each_row(tmp_path):
    rows = [["label", "text"], ["oil", "a"], [None, "b"], [None, "c"]]
    content = create_workbook({"a": rows}, lambda sheet: sheet.merge_cells("A2:A3"))
    assert [d.topics for d in read_corpus(write_file(tmp_path / "t.xlsx", content))] == [
        ("oil",),
        ("oil",),
        (),
    ]


def test_opendocument_spreadsheet_is_read(tmp_path):
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    rows = "".join(
        f"<table:table-row>{cell * 2}</table:table-row>".format(*row) for row in (("text", "label"), "ab")
    )
    files = {
        "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
        "META-INF/manifest.xml": "<manifest:manifest/>",
        "content.xml": f'<office:body><table:table table:name="a">{rows}</table:table></office:body>',
    }
    assert summarize_documents(read_corpus(write_file(tmp_path / "t.ods", create_zip(files)))) == [
        ("1", "a", ("b",))
    ]


@pytest.mark.parametrize(
    ("name", "message"), [("t.xls", "not a readable workbook"), ("t.parquet", "not a valid Parquet")]
)
def test_text_with_binary_suffix_is_rejected(tmp_path, name, message):
    with pytest.raises(ProbtextError, match=f"{name} is {message}"):
        read_corpus(write_file(tmp_path / name, "text,label\nOil rose,a\n"))


@pytest.mark.parametrize("column", [90, 16_384])
def test_workbook_with_distant_cell_is_rejected(tmp_path, column):
    content = create_workbook({"a": ROWS}, lambda sheet: sheet.cell(1_048_576, column, "x"))
    with pytest.raises(ProbtextError, match=r"over the limit|limit exceeded"):
        read_corpus(write_file(tmp_path / "t.xlsx", content))


@pytest.mark.parametrize("is_list", [False, True])
def test_parquet_with_repeated_long_value_is_rejected(tmp_path, is_list):
    values = pyarrow.DictionaryArray.from_arrays([0] * 10_000, ["a" * 1_000_000])
    columns = (
        {"text": ["x"], "labels": pyarrow.ListArray.from_arrays([0, 10_000], values)}
        if is_list
        else {"text": values}
    )
    path = write_file(
        tmp_path / "t.parquet",
        create_parquet(
            columns,
            compression="zstd",
            store_schema=False,
            dictionary_pagesize_limit=1 << 24,
            write_statistics=False,
        ),
    )
    with pytest.raises(ProbtextError, match="over the limit"):
        read_corpus(path)
