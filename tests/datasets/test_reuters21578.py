import pytest

from probtext.errors import ProbtextError
from tests.datasets.samples import (
    create_sgml,
    create_tar,
    create_zip,
    read_corpus,
    summarize_documents,
    write_directory,
    write_file,
)

FILES = {
    "reut2-001.sgm": create_sgml(4, "TEST", ["oil", "rye"], "Never marked up") + create_sgml(5, "NOT-USED"),
    "reut2-000.sgm": (
        create_sgml(1, text="<TITLE>&lt;ACME> UP</TITLE><DATELINE>OSLO</DATELINE><BODY>Süß&#5;oil&#3;</BODY>")
        + create_sgml(2, topics=["tin"])
        + create_sgml(3, topics=["oil", "tin", "oil"], text="<TITLE>BRIEF</TITLE>Blah blah blah.")
    ).encode("latin-1"),
    "README.txt": "About",
}


@pytest.fixture(params=["directory", "archive", "zip of the archive", "directory with the archive"])
def corpus(request, tmp_path):
    if request.param == "directory":
        return write_directory(tmp_path, FILES)
    archive = {"reuters21578.tar.gz": create_tar(FILES, "gz")}
    if request.param == "zip of the archive":
        return write_file(tmp_path / "reuters+21578.zip", create_zip(archive | {"reuters21578.html": ""}))
    if request.param == "directory with the archive":
        return write_directory(tmp_path, FILES | archive)
    return write_directory(tmp_path, archive) / "reuters21578.tar.gz"


def test_split_keeps_topics_of_both_halves(corpus):
    assert summarize_documents(read_corpus(corpus, split="train")) == [
        ("1", "<ACME> UP\nSüß oil", ("oil",)),
        ("3", "BRIEF", ("oil",)),
    ]
    assert summarize_documents(read_corpus(corpus, split="test")) == [("4", "Never marked up", ("oil",))]


def test_all_stories_are_read_without_split(corpus):
    notes = []
    assert [document.id for document in read_corpus(corpus, notes)] == ["1", "2", "3", "4", "5"]
    assert "found 5 stories" in notes[0]
    assert len(read_corpus(corpus, until="1987-03-02")) == 2


def test_truncated_story_error_names_location(tmp_path):
    with pytest.raises(ProbtextError, match=r"a\.sgm, line 6: this story is truncated"):
        read_corpus(write_file(tmp_path / "a.sgm", create_sgml(1) + create_sgml(2)[:-20]))


@pytest.mark.parametrize(("split", "stories", "earn"), [("train", 7770, 2877), ("test", 3019, 1087)])
def test_modapte_has_its_published_size(find_data, split, stories, earn):
    documents = read_corpus(find_data("reuters21578.tar.gz"), split=split)
    assert len(documents) == stories
    assert len({topic for document in documents for topic in document.topics}) == 90
    assert sum("earn" in document.topics for document in documents) == earn
