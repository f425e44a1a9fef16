import csv
import gzip
import io
import json
import unicodedata
from collections import deque

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from probtext.datasets import CorpusSettings, decoding, iterate_lines, read_frame, read_table_rows
from probtext.errors import ProbtextError
from tests.datasets.samples import read_corpus, summarize_documents, write_file

CLEAN = 'id,text,labels\na,"Oil, at the café",oil;économie\nb,"Say ""no""\nagain",bank\nc,NA,\n'
EXPECTED = [
    ("a", "Oil, at the café", ("oil", "économie")),
    ("b", 'Say "no"\nagain', ("bank",)),
    ("c", "NA", ()),
]


def replace_delimiter(delimiter):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(csv.reader(io.StringIO(CLEAN)))
    return text.getvalue()


VARIANTS = {
    "clean": CLEAN,
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16, big end first": f"\ufeff{CLEAN}".encode("utf-16-be"),
    "windows-1252": CLEAN.encode("cp1252"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no final line break": CLEAN.rstrip(),
    "semicolons": replace_delimiter(";"),
    "tabs": replace_delimiter("\t"),
    "sep line": "sep=;\n" + replace_delimiter(";"),
    "title": "Text\nExported on Monday,,\n\n" + CLEAN,
    "header case and spaces": CLEAN.replace("id,text,labels", " ID , Text ,LABEL"),
    "empty rows": CLEAN.replace("\nb,", "\n\n,,\nb,") + "\n  \n",
    "spaces around labels": CLEAN.replace("oil;économie", " oil ; économie ;"),
    "decomposed label": CLEAN.replace("économie", unicodedata.normalize("NFD", "économie")),
    "trailing delimiter": CLEAN.replace("labels\n", "labels,\n").replace("bank\n", "bank,,\n"),
    "two exports joined": CLEAN.replace("\nc,", "\nid,text,labels\nc,"),
    "bars": CLEAN.replace("oil;économie", "oil|économie"),
    "commas": CLEAN.replace("oil;économie", '"oil, économie"'),
    "json list": CLEAN.replace("oil;économie", '"[""oil"", ""\\u00e9conomie""]"'),
    "python list": CLEAN.replace("oil;économie", "\"['oil', 'économie']\"").replace("NA,", "NA,[]"),
    "numpy list": CLEAN.replace("oil;économie", "['oil' 'économie']"),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_table_variants_give_same_documents(tmp_path, variant):
    assert (
        summarize_documents(read_corpus(write_file(tmp_path / "mes données.CSV", VARIANTS[variant])))
        == EXPECTED
    )


def test_compressed_table_is_read(tmp_path):
    assert (
        summarize_documents(read_corpus(write_file(tmp_path / "t.csv.gz", gzip.compress(CLEAN.encode()))))
        == EXPECTED
    )


def test_skipped_input_and_inferred_settings_are_reported(tmp_path):
    notes = []
    read_corpus(write_file(tmp_path / "t.csv", f"Title\n{CLEAN}\n,,\n".encode("cp1252")), notes)
    for expected in (
        "read as Windows-125",
        "split on ';'",
        "above the header: 1",
        "rows: 2 (the first is line 7)",
    ):
        assert sum(expected in note for note in notes) == 1, expected


CELL = st.text(st.sampled_from("ab é,;|\"'\n日"), max_size=12).map("x{}".format)


@given(st.lists(CELL, min_size=1, max_size=5), st.sampled_from(",;\t"), st.booleans(), st.data())
def test_csv_writer_output_round_trips(tmp_path_factory, texts, delimiter, text_last, data):
    order = -1 if text_last else 1
    written = io.StringIO()
    csv.writer(written, delimiter=delimiter).writerows(
        [["text", "labels"][::order], *([text, "a"][::order] for text in texts)]
    )
    encoding = data.draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
    path = write_file(tmp_path_factory.mktemp("table") / "t.csv", written.getvalue().encode(encoding))
    assert [document.text for document in read_corpus(path)] == texts


def test_open_quote_in_tsv_consumes_no_rows(tmp_path):
    texts = ['"Open', '"Hi" she said', 'closed"', '"last']
    path = write_file(tmp_path / "t.tsv", "labels\ttext\n" + "".join(f"a\t{text}\n" for text in texts))
    assert [document.text for document in read_corpus(path)] == texts


def test_one_separator_applies_to_whole_file(tmp_path):
    path = write_file(tmp_path / "t.csv", 'text,labels\nx,"oil, crude"\ny,a;b\n')
    assert [d.topics for d in read_corpus(path)] == [("oil, crude",), ("a", "b")]
    assert [d.topics for d in read_corpus(path, first=1)] == [("oil, crude",)]
    assert [d.topics for d in read_corpus(path, label_separator=",")] == [("crude", "oil"), ("a;b",)]
    assert [d.topics for d in read_corpus(path, label_separator="none")] == [("oil, crude",), ("a;b",)]


def test_columns_are_selected_by_name(tmp_path):
    path, notes = write_file(tmp_path / "t.csv", "Key,Review Text,Mood\nk,good,happy\n"), []
    named = read_corpus(path, text_column="review_text", label_column="mood", id_column="key")
    assert summarize_documents(named) == [("k", "good", ("happy",))]
    assert summarize_documents(read_corpus(path, notes, text_column="Review Text")) == [("1", "good", ())]
    assert "Key or Mood, give `label_column`" in notes[0]


def test_long_cell_is_read(tmp_path):
    text = "word " * 400_000
    assert read_corpus(write_file(tmp_path / "t.csv", f"text,labels\n{text},a\n"))[0].text == text


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
@pytest.mark.parametrize("plain_rows", [0, 400_000])
def test_encoding_is_detected_after_ascii_prefix(tmp_path, encoding, plain_rows):
    content = "text\n" + "plain text here\n" * plain_rows + "Le café est à 2 €\n" * 400
    path = write_file(tmp_path / "t.csv", content.encode(encoding))
    assert deque(iterate_lines(path), 1)[0][1] == "Le café est à 2 €\n"


@pytest.mark.parametrize("padding", ["", "a", "ab"])
def test_long_utf8_line_is_decoded(tmp_path, padding):
    text = padding + "é€" * 200_000
    assert read_corpus(write_file(tmp_path / "t.csv", f"text\n{text}\n"))[0].text == text


def test_explicit_encoding_overrides_detection(tmp_path):
    path = write_file(tmp_path / "t.csv", "text\nПривет\n".encode("cp1251"))
    assert read_corpus(path, encoding="cp1251")[0].text == "Привет"
    with pytest.raises(ProbtextError, match=r"t\.csv, line 2: this is not utf-8 text"):
        read_corpus(path, encoding="utf-8")


@pytest.mark.parametrize(
    "day", ["1996-08-20", "1996-08-20T23:10:00Z", "1996/8/20", "20.08.1996", "8/20/1996 9:30", "20 Aug 1996"]
)
def test_until_includes_its_day(tmp_path, day):
    path, notes = write_file(tmp_path / "t.csv", f"text,date\nin,{day}\nout,1996-08-21\nundated,\n"), []
    assert [document.text for document in read_corpus(path, notes, until=day)] == ["in"]
    assert "skipped documents with no date: 1" in notes[0]


def test_dates_are_parsed_only_for_until(tmp_path):
    assert len(read_corpus(write_file(tmp_path / "t.csv", "text,date\nx,last week\n"))) == 1


def test_json_lines_records_are_converted(tmp_path):
    records = [
        {"id": 7, "text": "one", "labels": ["a;b", 2]},
        {"Labels": "x|y", "Text": "two", "extra": {}},
        {"text": None, "labels": float("nan"), "id": "\ud83d"},
        {"text": "four", "labels": True},
    ]
    path = write_file(tmp_path / "t.jsonl", "\n\n".join(map(json.dumps, records)))
    assert summarize_documents(read_corpus(path)) == [
        ("7", "one", ("2", "a;b")),
        ("2", "two", ("x", "y")),
        ("\\ud83d", "", ()),
        ("4", "four", ("true",)),
    ]


@pytest.mark.parametrize(
    ("name", "content", "settings", "message"),
    [
        ("t.csv", "body,labels\nx,a\n", {}, "line 1: no column is named 'text'.*`text_column`.*body, labels"),
        ("t.csv", "text,tags\nx,a\n", {"label_column": "tag"}, "line 1.*Did you mean tags"),
        ("t.csv", "text,Text\nx,a\n", {}, "line 1: more than one column"),
        (
            "t.csv",
            'text,labels\n"two\nlines",a\nx, y,b\n',
            {},
            "line 4: the header has 2 cells and this row has 3",
        ),
        ("t.csv", "text,labels\nx,a\ncut", {}, "line 3: the header has 2 cells and this row has 1"),
        ("t.csv", 'text,labels\nx,a\n"open,b\ny,c\n', {}, "line 3: a quote is left open"),
        ("t.csv", "text,labels\nx,a;b\ny,c|d\n", {}, "line 3.*`label_separator`"),
        ("t.csv", "text,date\nx,01/02/2024\n", {"until": "2025-01-01"}, "line 2.*2024-01-02 or 2024-02-01"),
        ("t.csv", "text\nx\n", {"until": "2025-01-01"}, "no column is named 'date'"),
        ("t.csv", "text\nx\n".encode("utf-16-le"), {}, "line 1.*`encoding` utf-16-le"),
        ("t.csv", "text,labels\n", {}, "holds no documents"),
        ("t.csv", "", {}, "holds no documents"),
        ("t.jsonl", '{"text": "x"}\n{"text": "y"\n', {}, "line 2: Expecting"),
        ("t.jsonl", '{"text": "x"}\n{"body": "y"}\n', {}, "line 2: no column is named 'text'"),
        ("t.jsonl", '{"text": ["x"]}\n', {}, "line 1: 'text' should hold text"),
        ("t.json", '[{"text": "x"},\n["y"]]', {}, "line 2: not an object"),
        ("t.json", '[\n{"text": "x"},\n{"text": "y"}\n', {}, "may be truncated"),
        ("t.json", '[{\n"text": "x",\n"id" 3}]', {}, "line 3: Expecting ':'"),
        ("t.jsonl", '{"text": "x", "tags": []}', {"label_column": "tag"}, "Did you mean tags"),
        ("t.tsv", "one\t0\ntwo\t1\n", {}, "line 1.*`no_header`"),
        ("t.tsv", "one\t0\ntwo\t1\nsix\t0\n", {"text_column": 1}, "`no_header`"),
        ("t.tsv", "one\t0\n", {"no_header": True}, "`text_column` a number from 1 to 2"),
        ("t.csv", "text,label\n'a, b',x\n", {}, "line 2.*`quote_character`"),
        ("t.jsonl", "[" * 5000, {}, "line 1"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_invalid_table_error_names_line(tmp_path, name, content, settings, message):
    with pytest.raises(ProbtextError, match=f"{name}.*{message}"):
        read_corpus(write_file(tmp_path / name, content), **settings)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Сегодня хорошая погода в городе", "cp1251"),
        ("送餐很快，味道很好，分量也足", "gbk"),
        ("今日はとても良い天気ですね", "shift_jis"),
        ("Příliš žluťoučký kůň úpěl ďábelské ódy", "cp1250"),
    ],
)
def test_legacy_encoding_is_detected(tmp_path, text, encoding):
    path = write_file(tmp_path / "t.csv", f"text,label\n{text},a\n{text},b\n".encode(encoding))
    assert read_corpus(path)[0].text == text


@pytest.mark.parametrize("valid_row_count", [1, 20, 2000])
def test_invalid_byte_in_utf8_file_names_line(tmp_path, valid_row_count):
    content = ("text\n" + "it’s fine\n" * valid_row_count).encode() + b"caf\xe9 noir\n"
    with pytest.raises(ProbtextError, match=f"line {valid_row_count + 2}: .*`encoding`"):
        read_corpus(write_file(tmp_path / "t.csv", content))


@pytest.mark.parametrize("delimiter", ",;\t|")
def test_headerless_table_joins_text_columns(tmp_path, delimiter):
    content = io.StringIO()
    rows = [["3", "Oil, gas; coal", "Up\nagain"], ["4", "Tax", "Down, down"]]
    csv.writer(content, delimiter=delimiter).writerows(rows)
    path = write_file(tmp_path / "t.csv", content.getvalue())
    assert summarize_documents(read_corpus(path, no_header=True, text_column=[2, 3], label_column=1)) == [
        ("1", "Oil, gas; coal\nUp\nagain", ("3",)),
        ("2", "Tax\nDown, down", ("4",)),
    ]


@pytest.mark.parametrize(
    ("content", "quote", "text"),
    [
        ("text,label\n'It''s \"a\", b',x\n", "'", 'It\'s "a", b'),
        ("'text','label'\n'a, b','x'\n", None, "a, b"),
        ('text,label\n"Superb" acting,x\n', "none", '"Superb" acting'),
        ('label\ttext\nx\t"One\n\ntwo\tthree"\n', None, "One\n\ntwo\tthree"),
        ('label\ttext\nx\t"Open\n\n', None, '"Open'),
        ('label\ttext\nx\t"One\n\ntwo"\n\n', None, "One\n\ntwo"),
    ],
)
def test_quote_character_is_applied(tmp_path, content, quote, text):
    documents = read_corpus(write_file(tmp_path / "t.csv", content), quote_character=quote)
    assert summarize_documents(documents) == [("1", text, ("x",))]


@pytest.mark.parametrize("orient", ["records", "columns", "index", "split", "table"])
@pytest.mark.parametrize("indent", [0, 2])
def test_pandas_json_layouts_are_read(tmp_path, orient, indent):
    frame = pd.DataFrame(EXPECTED, columns=["id", "text", "labels"])
    path = write_file(tmp_path / "t.json", frame.to_json(orient=orient, indent=indent))
    assert summarize_documents(read_corpus(path)) == EXPECTED


def test_json_array_on_one_line_may_exceed_line_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(decoding, "MAX_DOCUMENT_CHARACTERS", 7)
    records = [{"text": f"story é {n}", "label": n, "other": None} for n in range(50)]
    documents = read_corpus(write_file(tmp_path / "t.json", json.dumps(records)))
    assert [(d.text, d.topics) for d in documents] == [(r["text"], (str(r["label"]),)) for r in records]


def test_json_object_of_columns_is_read(tmp_path):
    content = json.dumps(pd.DataFrame(EXPECTED, columns=["id", "text", "labels"]).to_dict("list"))
    assert summarize_documents(read_corpus(write_file(tmp_path / "t.json", content))) == EXPECTED


def test_json_record_may_omit_label_key(tmp_path):
    path = write_file(tmp_path / "t.jsonl", '{"text": "a"}\n{"text": "b", "tags": ["x"]}\n')
    assert [document.topics for document in read_corpus(path, label_column="tags")] == [(), ("x",)]


def test_frame_gives_same_documents_as_file():
    frame = pd.read_csv(io.StringIO(CLEAN), keep_default_na=False, na_values=[""]).set_axis([5, 5, 0])
    for table in (frame, frame.to_dict("list")):
        assert summarize_documents(read_frame(table, CorpusSettings(source="frame"))) == EXPECTED
    with pytest.raises(ProbtextError, match="no column is named 'body'"):
        list(read_frame(frame, CorpusSettings(source="frame", text_column="body")))


def test_read_table_rows_finds_header_and_columns(tmp_path):
    path = write_file(tmp_path / "t.csv", 'sep=;\nScores\nFold; "KERNEL";x\n1; "k2; p";\n;;\n2\n')
    assert list(read_table_rows(path, ["kernel", "fold"])) == [
        (4, {"kernel": "k2; p", "fold": "1"}),
        (6, {"kernel": "", "fold": "2"}),
    ]
    with pytest.raises(ProbtextError, match="line 3: one column should be named topic"):
        list(read_table_rows(path, ["kernel", "topic"]))
    with pytest.raises(ProbtextError, match="has no header"):
        list(read_table_rows(path, ["topic"]))
