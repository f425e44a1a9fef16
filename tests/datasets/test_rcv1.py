import datetime

import pytest

from probtext.datasets import CorpusSettings
from probtext.errors import ProbtextError
from probtext.features import TextSettings, load_dataset
from tests.datasets.samples import (
    create_newsml,
    create_tar,
    create_zip,
    read_corpus,
    write_directory,
    write_file,
)

# As in the real corpus, ids follow neither the days nor the order of names.
DAYS = {
    "19960820": {1000: ["E121"], 998: ["C1511"], 1003: ["E11"]},
    "19960821": {999: ["E71", "GSPO"], 1004: []},
}


def create_stories(day):
    date = datetime.date.fromisoformat(day)
    return {f"{n}newsML.xml": create_newsml(n, date, codes, f"Story {n}") for n, codes in DAYS[day].items()}


FILES = {f"rcv1/{day}/{name}": story for day in DAYS for name, story in create_stories(day).items()}
FILES |= {
    "rcv1/codes/topic_codes.txt": "E11",
    "rcv1/.DS_Store": b"\0",
    "rcv1/19960820/._998newsML.xml": b"\0",
}


@pytest.fixture(params=["directory", "daily zips", "zip", "tar.xz"])
def corpus(request, tmp_path):
    match request.param:
        case "directory":
            return write_directory(tmp_path, FILES)
        case "daily zips":
            return write_directory(
                tmp_path, {f"disc/{day}.zip": create_zip(create_stories(day)) for day in DAYS}
            )
        case "zip":
            return write_file(tmp_path / "all.zip", create_zip(FILES))
    return write_file(tmp_path / "rcv1.tar.xz", create_tar(FILES, "xz"))


def test_every_archive_layout_gives_same_dataset(corpus):
    dataset = load_dataset(CorpusSettings(source=corpus), TextSettings())
    assert dataset.ids == ["998", "999", "1000", "1003", "1004"]
    assert dataset.topics == [
        ("C15", "C151", "C1511", "CCAT"),
        ("E71", "ECAT", "GCAT", "GSPO"),
        ("E12", "E121", "ECAT"),
        ("E11", "ECAT"),
        (),
    ]
    assert dataset.terms == ["1000", "1003", "1004", "998", "999", "bill", "café", "grew", "stori"]
    assert dataset.counts.toarray()[0].tolist() == [0, 0, 0, 1, 0, 1, 1, 1, 1]


def test_first_selects_lowest_ids(corpus):
    assert [d.id for d in read_corpus(corpus, within="ECAT", first=2)] == ["999", "1000"]
    assert [d.id for d in read_corpus(corpus, within="ECAT", first=9, until="1996-08-20")] == ["1000", "1003"]


def test_non_story_files_are_reported(tmp_path):
    notes = []
    read_corpus(write_directory(tmp_path, FILES), notes)
    assert notes == [
        f"{tmp_path.name}: skipped files not named like 2286newsML.xml: 1 (the first is topic_codes.txt)."
    ]


def test_paragraphs_are_separated_and_references_decoded(tmp_path):
    story = create_newsml(1, headline="", body="<p>AT&amp;T</p><p>&#233;t&#233;<!-- aside --></p>")
    assert read_corpus(write_file(tmp_path / "1newsML.xml", story))[0].text.split() == ["AT&T", "été"]


def test_empty_story_is_kept(tmp_path):
    assert (
        read_corpus(write_file(tmp_path / "1newsML.xml", create_newsml(1, headline="", body="")))[0].text
        == ""
    )


@pytest.mark.parametrize("name", ["rcv1.tar", "rcv1.tar.xz", "rcv1.tar.gz", "rcv1.zip"])
def test_truncated_archive_is_rejected(tmp_path, name):
    content = create_zip(FILES) if name.endswith("zip") else create_tar(FILES, name[len("rcv1.tar.") :])
    end = len(content.rstrip(b"\0")) if name.endswith("tar") else len(content)
    for length in [*range(0, end, 128), end - 1]:
        with pytest.raises(ProbtextError, match=f"{name}.* truncated"):
            read_corpus(write_file(tmp_path / name, content[:length]))


def test_truncated_story_error_names_location(tmp_path):
    with pytest.raises(ProbtextError, match=r"a\.zip/7newsML\.xml is truncated.*line 3"):
        read_corpus(write_file(tmp_path / "a.zip", create_zip({"7newsML.xml": create_newsml(7)[:140]})))


@pytest.mark.parametrize(
    "doctype",
    [
        '<!DOCTYPE newsitem [<!ENTITY x SYSTEM "{directory}/private.txt">]>',
        '<!DOCTYPE newsitem SYSTEM "{directory}/private.dtd">',
        '<!DOCTYPE newsitem [<!ENTITY % outer SYSTEM "{directory}/private.dtd"> %outer;]>',
    ],
)
def test_external_entity_is_not_loaded(tmp_path, doctype):
    write_directory(tmp_path, {"private.txt": "private words", "private.dtd": '<!ENTITY x "private words">'})
    doctype = doctype.format(directory=tmp_path.as_uri()).encode()
    in_text = create_newsml(1, body="<p>&x;</p>").replace(b"<newsitem", doctype + b"<newsitem")
    with pytest.raises(ProbtextError, match=r"never expanded|not defined"):
        read_corpus(write_file(tmp_path / "1newsML.xml", in_text))

    write_file(tmp_path / "private.dtd", "<!not a DTD, so loading it would fail")
    unused = create_newsml(1).replace(b"<newsitem", doctype + b"<newsitem")
    assert read_corpus(write_file(tmp_path / "1newsML.xml", unused))[0].topics == ("E11", "ECAT")


def test_archive_is_read_without_writing_files(tmp_path, monkeypatch):
    archive = write_file(
        tmp_path / "deep" / "a.tar",
        create_tar({"../1newsML.xml": create_newsml(1), "x/2newsML.xml": create_newsml(2)}),
    )
    monkeypatch.chdir(archive.parent)
    assert len(read_corpus(archive)) == 2
    assert sorted(tmp_path.rglob("*")) == [archive.parent, archive]
