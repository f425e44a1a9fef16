from pathlib import Path

import pytest

from probtext.datasets import CorpusSettings, get_corpus_name, read_documents
from probtext.errors import ProbtextError
from tests.datasets.samples import read_corpus, write_directory, write_file


@pytest.fixture
def table(tmp_path):
    return write_file(tmp_path / "t.csv", "text,labels\na,oil\nb,tax\nc,oil\nd,oil\n")


def test_first_applies_after_within(table):
    notes = []
    assert [document.text for document in read_corpus(table, within="oil", first=2)] == ["a", "c"]
    assert len(read_corpus(table, notes, within="oil", first=9)) == 3
    assert notes == ["t.csv: the selection has 3 documents, fewer than the 9 asked for."]


def test_documents_are_streamed(tmp_path):
    path = write_file(tmp_path / "t.csv", "text\n" + "fine\n" * 100 + '"broken')
    assert next(read_documents(CorpusSettings(source=path))).text == "fine"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"within": "oils"}, "no topic 'oils'.*Did you mean oil"),
        ({"split": "train"}, "halves of Reuters-21578"),
        ({"first": 0}, "first: should be greater than 0"),
        ({"until": "1/2/1997"}, "until.*YYYY-MM-DD"),
        ({"encoding": "base64"}, "not an encoding"),
    ],
)
def test_invalid_setting_is_rejected(table, settings, message):
    with pytest.raises(ProbtextError, match=message):
        read_corpus(table, **settings)


def test_until_is_rejected_without_dates():
    with pytest.raises(ProbtextError, match="has no dates"):
        read_corpus("demo", until="1996-11-19")


def test_unused_setting_is_reported(tmp_path):
    notes = []
    read_corpus(write_directory(tmp_path, {"a": "x"}), notes, text_column="body")
    assert "do not apply to this format: text_column" in notes[0]


def test_missing_or_empty_corpus_raises(tmp_path):
    with pytest.raises(ProbtextError, match="absent does not exist"):
        read_corpus(tmp_path / "absent")
    with pytest.raises(ProbtextError, match="holds no documents"):
        read_corpus(tmp_path)


def test_corpus_name_excludes_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sources = [".", "/data/rcv1-sample/", "-", "demo", Path("demo")]
    names = [tmp_path.name, "rcv1-sample", "standard input", "demo (SciPy docstrings)", "demo"]
    assert [get_corpus_name(CorpusSettings(source=source)) for source in sources] == names


def test_demo_corpus_has_docstrings_without_examples():
    documents = {document.id: document for document in read_corpus("demo")}
    assert len(documents) > 1000
    assert len({document.topics for document in documents.values()}) == 11
    assert documents["linalg.det"].topics == ("linalg",)
    assert "determinant" in documents["linalg.det"].text
    assert ">>>" not in documents["linalg.det"].text
