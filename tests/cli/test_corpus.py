import json
from pathlib import Path

import pytest

from tests.datasets.samples import create_newsml, write_directory, write_file

CASES = Path(__file__).parent.parent / "datasets" / "cases"


def get_output_rows(result):
    assert result.exit_code == 0, result.output
    return [" ".join(line.split()) for line in result.stdout.splitlines()]


@pytest.fixture
def table(tmp_path):
    return write_file(
        tmp_path / "mine.csv", "text,labels\nThe 2 banks bank,oil;tax\n\n?,oil\nrye,\nrye,oil\n"
    )


def test_corpus_prints_counts_and_skipped_rows(cli, table):
    result = cli("corpus", table)
    assert get_output_rows(result) == [
        *("corpus mine.csv", "documents 4", "with no terms 1", "with no topic 1"),
        *("duplicates 1", "with conflicting labels 1", "terms 4", "topics 2", ""),
        *("topic documents share", "oil 3 75.0%", "tax 1 25.0%"),
    ]
    assert "skipped empty rows: 1 (the first is line 3)" in result.stderr
    assert cli("corpus", table, "--quiet").stderr == ""


@pytest.mark.parametrize(
    ("options", "row"),
    [
        ("--no-stem", "terms 5"),
        ("--no-numbers", "terms 3"),
        ("--stop-words english", "terms 3"),
        ("--within tax", "documents 1"),
        ("--first 2", "documents 2"),
        ("--label-separator none", "oil;tax 1 25.0%"),
        ("--input-format lines", "documents 6"),
    ],
)
def test_options_change_counts(cli, table, options, row):
    assert row in get_output_rows(cli("corpus", table, *options.split()))


def test_rcv1_topics_are_compared_with_table_1(cli, tmp_path):
    directory = write_directory(
        tmp_path, {"1newsML.xml": create_newsml(1), "2newsML.xml": create_newsml(2, codes=["E121"])}
    )
    assert "E11 Economic Performance 1 50.0% 1,727 7.4%" in get_output_rows(cli("corpus", directory))


def test_standard_input_is_never_cached(cli):
    assert "documents 2" in get_output_rows(cli("corpus", "-", stdin="one\ntwo\n"))
    assert "documents 1" in get_output_rows(cli("corpus", "-", stdin="one\n"))
    assert "b 1 100.0%" in get_output_rows(
        cli("corpus", "-", "--input-format", "csv", stdin="text,labels\nx,a;b\n")
    )
    assert "a 1 100.0%" in get_output_rows(
        cli("corpus", "-", "--input-format", "jsonl", stdin='{"text":"","label":"a"}')
    )


def test_late_separator_on_pipe_is_rejected(cli):
    result = cli(
        "corpus", "-", "--input-format", "tsv", stdin="text\tlabels\n" + "x\ta,b\n" * 1500 + "y\tc;d\n"
    )
    assert result.exit_code == 2
    assert "standard input, line 1502" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("absent.csv", "absent.csv does not exist"),
        ("demo --stop-words absent.txt", "absent.txt does not exist"),
        ("demo --until soon", "YYYY-MM-DD"),
        ("-", "standard input holds no documents"),
    ],
)
def test_invalid_input_prints_one_line_and_exits_2(cli, arguments, message):
    result = cli("corpus", *arguments.split())
    assert (result.exit_code, result.stdout, len(result.stderr.splitlines())) == (2, "", 1)
    assert message in result.stderr


def test_named_corpus_that_shadows_local_path_is_reported(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(write_directory(tmp_path, {"demo/a": "oil"}))
    assert "write ./demo" in cli("corpus", "demo", "--first", "3").stderr
    assert "documents 1" in get_output_rows(cli("corpus", "./demo"))


@pytest.mark.parametrize(
    "case", json.loads((CASES / "cases.json").read_text("utf-8")), ids=lambda case: case["file"]
)
def test_published_spelling_is_read_or_rejected(cli, case):
    result = cli("corpus", CASES / case["file"], "--json", *case.get("options", []))
    if result.exit_code:
        assert case["error_mentions"] in result.stderr
    else:
        assert json.loads(result.stdout).items() >= case["expected"].items()


def test_json_counts_duplicates_and_conflicts(cli):
    content = "text,label\noil up,a\nOil up!,b\ntax,a\ntax,a\nrye,\n"
    assert json.loads(cli("corpus", "-", "--input-format", "csv", "--json", stdin=content).stdout) == {
        "corpus": "standard input",
        "documents": 5,
        "empty_documents": 0,
        "unlabelled_documents": 1,
        "duplicates": 2,
        "conflicting_duplicates": 1,
        "terms": 4,
        "topics": {"a": 3, "b": 1},
    }


def test_consecutive_rows_of_one_document_are_merged_on_pipe(cli):
    content = "id,text,label\n" + "".join(f"{n},oil,{label}\n" for n in range(700) for label in "ab")
    rows = get_output_rows(cli("corpus", "-", "--input-format", "csv", stdin=content))
    assert {"documents 700", "a 700 100.0%", "b 700 100.0%"} <= set(rows)
