import pytest

from probtext.errors import ProbtextError
from tests.datasets.samples import read_corpus, write_directory, write_file

LABELLED_FILES = {
    "fastText": "__label__a __label__b Oil rose\n\n__label__a Tax fell\n",
    "fastText with labels last": "Oil rose __label__a __label__b\nTax fell __label__a\n",
    "fastText with commas": "__label__a,__label__b Oil rose\r\n__label__a\tTax fell",
    "JSON Lines": '{"text": "Oil rose", "label": ["a", "b"]}\n{"text": "Tax fell", "label": "a"}\n',
    "JSON array": '[\n {\n  "text": "Oil rose", "label": ["a", "b"]},\n {"text": "Tax fell", "label": "a"}]',
    "CSV": "Export\ntext,labels\nOil rose,a;b\nTax fell,a\n",
    "TSV": "labels\ttext\na,b\tOil rose\na\tTax fell\n",
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("kind", LABELLED_FILES)
def test_format_is_detected_from_content(tmp_path, kind, encoding):
    documents = read_corpus(write_file(tmp_path / "train.txt", LABELLED_FILES[kind].encode(encoding)))
    assert [(d.text, d.topics) for d in documents] == [("Oil rose", ("a", "b")), ("Tax fell", ("a",))]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("SMS", "ham\tSee you\nspam\tWin now\n", "`no_header`"),
        ("train.txt", "so glad;joy\nso low;sad\nvery glad, yes;joy\n", "`no_header`"),
        ("train.txt", "review,mood\ngood,1\nbad,0\nfine,1\n", "`text_column`"),
        (
            "train.txt",
            "Sales rose .@positive\nSales fell .@negative\nProfit rose .@positive\n",
            "`input_format`",
        ),
        ("train.label", "NUM:date When ?\nHUM:ind Who ?\nNUM:date Which day ?\n", "`input_format`"),
        ("train.txt", "1 good film\n0 bad film\n1 fine acting\n", "`input_format`"),
        ("notes.txt", "% Weka\n@RELATION notes\n", "ARFF format"),
        ("t.feather", "ARROW1", "FEATHER format"),
        ("t.csv.zst", "x", "ZST format"),
        ("t.docx", "PK", "DOCX format"),
    ],
)
def test_labelled_or_unsupported_file_is_not_one_document(tmp_path, name, content, message):
    with pytest.raises(ProbtextError, match=message):
        read_corpus(write_file(tmp_path / name, content))


@pytest.mark.parametrize(
    "text",
    [
        "Dear Ann,\n\nThanks, and see you at 10:30\nBest,\nBob\n",
        "\tFirst paragraph, indented.\n\tSecond paragraph, too.\n",
        "10:30\nThe meeting starts.\n",
        "We came.\nWe saw.\nWe left.\n",
        "From: ann@example.org\nTo: bob@example.org\n",
        "- milk\n- eggs\n- rye\n",
    ],
)
def test_prose_is_one_document(tmp_path, text):
    assert [document.text for document in read_corpus(write_file(tmp_path / "a.txt", text))] == [text]


def test_directory_of_shards_is_rejected(tmp_path):
    with pytest.raises(ProbtextError, match="holds corpus files"):
        read_corpus(write_directory(tmp_path, {f"part-{n}.jsonl": '{"text": "a"}' for n in range(30)}))


def test_directory_of_corpus_files_is_rejected(tmp_path):
    write_directory(tmp_path, {"train.csv": "text\na\n", "test.csv": "text\nb\n", "README.md": "About"})
    with pytest.raises(ProbtextError, match=r"holds corpus files, such as test\.csv"):
        read_corpus(tmp_path)
    assert len(read_corpus(tmp_path, input_format="folder")) == 3
