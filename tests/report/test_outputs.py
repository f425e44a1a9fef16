import csv
import shutil
from base64 import b64decode
from dataclasses import replace
from fnmatch import fnmatch

import lxml.html
import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image

from probtext.files import escape_control_characters, unescape_csv_cell
from probtext.report.report import FILE_PATTERNS, Report
from tests.report.runs import SPECIAL_NAMES, create_results, create_test_set_results, merge_corpora
from tests.runs import RecordingProgress

TABLE_FILES = {"table2.csv", "table2.md", "table2.tex", "summary.md", "summary.tex", "report.html"}


def write_files(results):
    """The notices."""
    progress = RecordingProgress()
    Report(results).write_files(progress)
    return progress.notes


def read_rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir() if path.is_file()}


def list_image_files(*names):
    return {f"{name}.{suffix}" for name in names for suffix in ("png", "pdf")}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """A reported run with two corpora and two train sizes."""
    directory = tmp_path_factory.mktemp("report")
    settings = {"kernels": ["linear", "mine"], "protocol": "standard", "train_sizes": [100, "all"]}
    runs = [
        create_results(directory, topics=[name[0]], name=name, noise=0, **settings)
        for name in ("news", "mail")
    ]
    write_files(results := merge_corpora(runs))
    return results


def test_every_file_is_written_and_reserved(results):
    names = read_files(results.folder).keys()
    images = list_image_files("summary", "learning-curves", "f1-by-c-1", "f1-by-c-2")
    assert names == TABLE_FILES | images | {"summary.csv", "significance.csv", "ranks.csv"}
    assert all(any(fnmatch(name, pattern) for pattern in FILE_PATTERNS) for name in names)


def test_csv_files_name_each_corpus_and_train_size(results):
    assert read_rows(results.folder / "table2.csv")[::2] == [
        ["kernel", "topic", "f1", "sd", "corpus"],
        ["mine", "n", "70.0", "0.0", "news"],
        ["mine", "m", "70.0", "0.0", "mail"],
    ]
    header, *rows = read_rows(results.folder / "summary.csv")
    assert {len(row) for row in rows} == {len(header)} and len(rows) == 16
    assert rows[0][:5] == ["news", "100", "linear", "micro_f1", "69.00"]


def test_page_opens_with_the_answer_and_loads_no_file(results):
    page = lxml.html.parse(results.folder / "report.html")
    assert [element.tag for element in page.xpath("//h2[1]/following-sibling::*")][:2] == ["p", "figure"]
    images = [b64decode(source.removeprefix("data:image/png;base64,")) for source in page.xpath("//@src")]
    assert images[0] == (results.folder / "summary.png").read_bytes()
    assert set(images) == {path.read_bytes() for path in results.folder.glob("*.png")}
    assert {link.removeprefix("#") for link in page.xpath("//@href")} == set(page.xpath("//h2/@id"))
    assert '"fingerprint"' in page.xpath("string(//pre)")


def test_figures_embed_truetype_fonts_and_name_their_corpus_in_metadata(results):
    for path in results.folder.glob("*.pdf"):
        assert b"/FontFile2" in path.read_bytes() and b"/Type3" not in path.read_bytes()
        with Image.open(path.with_suffix(".png")) as image:
            assert "(4,000 documents)" in image.info["Title"]


def test_report_ignores_matplotlib_settings(tmp_path):
    results = create_results(tmp_path, ["linear"], ["spam"], C=[1])
    write_files(results)
    expected = read_files(tmp_path)
    with matplotlib.rc_context({"text.usetex": True, "font.size": 30}):
        settings = dict(matplotlib.rcParams.copy())
        assert write_files(results) == []
        assert dict(matplotlib.rcParams.copy()) == settings
    assert read_files(tmp_path) == expected


def test_obsolete_outputs_are_deleted(results, tmp_path):
    shutil.copytree(results.folder, tmp_path, dirs_exist_ok=True)
    shutil.copy(tmp_path / "summary.png", tmp_path / "confusion.png")  # a renamed copy is the user's
    assert write_files(replace(results, folder=tmp_path, scores=[], choices=[])) == []
    assert read_files(tmp_path).keys() == TABLE_FILES | {"confusion.png"}
    assert "Missing 2 of 2 cells" in lxml.html.parse(tmp_path / "report.html").xpath(
        "string(//p[@class='warning'])"
    )


@pytest.mark.parametrize("created_format", [1, 2])
def test_users_files_are_neither_replaced_nor_deleted(tmp_path, created_format):
    results = create_results(tmp_path, ["linear", "mine"], ["spam"])
    results.manifest.created_format = created_format
    for name in TABLE_FILES | {"summary.csv", "significance.csv", "ranks.csv", "confusion.csv"}:
        (tmp_path / name).write_text("kernel,notes\n")
    for name in list_image_files("summary", "f1-by-c", "f1-by-parameter", "learning-curves", "confusion"):
        Figure((9, 1)).savefig(tmp_path / name)
    expected = read_files(tmp_path)
    notes = write_files(results)
    assert read_files(tmp_path) == expected
    assert len(notes) == 12 and all("was not written by probtext" in note for note in notes)


@pytest.mark.parametrize("created_format", [1, 2])
def test_unsigned_figures_are_replaced_only_under_format_1_names(tmp_path, created_format):
    results = create_results(tmp_path, ["linear"], ["spam"])
    results.manifest.created_format = created_format
    for name in list_image_files("summary", "f1-by-c"):
        metadata = {"CreationDate": None} if name.endswith("pdf") else None
        Figure((9, 1), dpi=140).savefig(tmp_path / name, metadata=metadata)  # as release 0.1.0 did
    before = read_files(tmp_path)
    write_files(results)
    replaced = {name for name in before if (tmp_path / name).read_bytes() != before[name]}
    assert replaced == (list_image_files("f1-by-c") if created_format == 1 else set())


def test_test_corpus_has_a_confusion_file_and_no_deviations(tmp_path):
    write_files(create_test_set_results(tmp_path, np.array([0, 0, 1, 1]), {"a": np.array([0, 1, 1, 1])}))
    assert [row[2:] for row in read_rows(tmp_path / "confusion.csv")[1:]] == [
        ["t0", "t0", "1"],
        ["t0", "t1", "1"],
        ["t1", "t1", "2"],
    ]
    assert read_rows(tmp_path / "table2.csv")[1:] == [["a", "t0", "66.7", ""], ["a", "t1", "80.0", ""]]
    assert list_image_files("confusion") <= read_files(tmp_path).keys()


@pytest.mark.filterwarnings("error")
def test_special_characters_stay_text(tmp_path):
    names = [*SPECIAL_NAMES, r"$\nonsense$", "<script>alert(1)</script>"]
    write_files(create_results(tmp_path, ["=<i>$^$", *names], names, name='"><script>$^$'))
    page = lxml.html.parse(tmp_path / "report.html")
    assert not page.xpath("//script | //b | //i")
    assert set(map(escape_control_characters, names)) <= {cell.text_content() for cell in page.xpath("//th")}
    for file_name in ("table2.csv", "significance.csv", "summary.csv"):
        cells = {cell for row in read_rows(tmp_path / file_name) for cell in row[:3]}
        assert not any(cell.startswith("=") for cell in cells)
        assert set(names) <= set(map(unescape_csv_cell, cells))
