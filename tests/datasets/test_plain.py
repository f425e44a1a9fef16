import pytest

from probtext.errors import ProbtextError
from tests.datasets.samples import read_corpus, summarize_documents, write_directory, write_file


def test_subdirectory_names_are_labels(tmp_path):
    files = {
        "oil/10": "ten",
        "oil/2.txt": "shared\n",
        "tax/2.txt": "shared\r\n".encode("utf-16"),
        "zoo/2.txt": "other",
        "e\u0301te\u0301/in/deep.md": "Le café est très bon".encode("cp1252"),
        "oil/.DS_Store": b"\0",
        "oil/Thumbs.db": b"\0",
        ".git/config": "hidden",
        "README.txt": "about",
        "stray": "loose",
    }
    notes = []
    assert summarize_documents(read_corpus(write_directory(tmp_path, files), notes)) == [
        ("oil/2.txt", "shared\n", ("oil", "tax")),
        ("zoo/2.txt", "other", ("zoo",)),
        ("oil/10", "ten", ("oil",)),
        ("été/in/deep.md", "Le café est très bon", ("été",)),
        ("stray", "loose", ()),
    ]
    for expected in ("README.txt", "kept with no topic: 1", "Windows-1252"):
        assert any(expected in note for note in notes)


def test_flat_directory_has_no_labels(tmp_path):
    directory = write_directory(tmp_path, {"b": "", "a.txt": "one"})
    assert summarize_documents(read_corpus(directory)) == [("a.txt", "one", ()), ("b", "", ())]


def test_symlink_to_ancestor_is_not_followed(tmp_path):
    write_directory(tmp_path, {"oil/a": "one"})
    (tmp_path / "oil" / "up").symlink_to(tmp_path)
    assert len(read_corpus(tmp_path)) == 1


def test_binary_file_error_names_file(tmp_path):
    with pytest.raises(ProbtextError, match=r"logo\.png, line 1.*not plain text"):
        read_corpus(write_directory(tmp_path, {"oil/a": "one", "oil/logo.png": b"PNG\0\0\1"}))


def test_text_and_lines_formats_split_file(tmp_path):
    path = write_file(tmp_path / "note.txt", "one\r\n\r\nthree")
    assert summarize_documents(read_corpus(path)) == [("note.txt", "one\n\nthree", ())]
    assert summarize_documents(read_corpus(path, input_format="lines")) == [
        ("1", "one", ()),
        ("2", "", ()),
        ("3", "three", ()),
    ]


@pytest.mark.parametrize("text", ["£5", "€", "— °", "→ ✓", "charset=windows-1252 é"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_short_unicode_text_is_decoded(tmp_path, text, encoding):
    assert read_corpus(write_file(tmp_path / "a.txt", text.encode(encoding)))[0].text == text
