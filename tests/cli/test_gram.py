import shutil
import subprocess
from types import SimpleNamespace

import numpy as np
import pytest

import probtext
from benchmarks import peer
from tests.stories import build_dataset, generate_stories

DATASET = build_dataset(generate_stories(300))
EXPECTED_MATRIX = peer.compute_gram(DATASET.counts, "k1", {"p": 0.3, "weighting": "idf"})
OPTIONS = ["--kernel", "k1", "--p", "0.3", "--weighting", "idf"]


def test_demo_corpus_is_summarized_by_default(cli):
    result = cli("gram", "--kernel", "k2", "--p", "0.5")
    assert "demo corpus" in result.stderr
    assert "lowest 0.25," in result.stdout  # p², for documents with no word in common


def test_npy_file_holds_the_matrix(cli, stories_csv, tmp_path):
    assert cli("gram", stories_csv, *OPTIONS, "--jobs", 1, "--out", tmp_path / "gram.npy").exit_code == 0
    matrix = np.load(tmp_path / "gram.npy")
    assert matrix.dtype == np.float32
    np.testing.assert_allclose(matrix, EXPECTED_MATRIX, rtol=0, atol=1e-6)


@pytest.mark.skipif(not shutil.which("svm-train"), reason="svm-train is in Debian's libsvm-tools")
def test_svm_train_reads_the_text_format(cli, stories_csv, tmp_path):
    cli("gram", stories_csv, *OPTIONS, "--topic", "middling", "--out", tmp_path / "gram.txt")
    rows = [line.split() for line in (tmp_path / "gram.txt").read_text().splitlines()]
    assert [row[0] == "+1" for row in rows] == DATASET.build_labels(["middling"])[:, 0].tolist()
    np.testing.assert_allclose(
        [[float(cell.split(":")[1]) for cell in row[2:]] for row in rows], EXPECTED_MATRIX, atol=1e-6
    )

    subprocess.run(["svm-train", "-t", "4", "-c", "100", "gram.txt", "model"], cwd=tmp_path, check=True)
    predicted = subprocess.check_output(["svm-predict", "gram.txt", "model", "out"], cwd=tmp_path, text=True)
    assert "(300/300)" in predicted


@pytest.mark.parametrize("name", ["gram.npy", "gram.txt"])
def test_disk_space_is_checked_before_writing(cli, stories_csv, tmp_path, monkeypatch, name):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=300 * 300))
    result = cli("gram", stories_csv, *OPTIONS, "--out", tmp_path / name)
    assert (result.exit_code, list(tmp_path.iterdir())) == (2, [])
    assert "would take" in result.stderr


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--kernel", "k2", "--p", "2"], "p: should be less than 1"),
        (["--kernel", "linear", "--p", "0.5"], "linear: p: unknown key"),
        (["--kernel", "gausian"], "Did you mean gaussian?"),
        (["--kernel", "k2", "--topic", "nothing"], "no topic 'nothing'"),
        (["--kernel", "nbsvm"], "Give --topic"),
        (["--kernel", "k2", "--tune", "{p: [0.3, 0.5]}"], "parameters to tune"),
        (["--kernel", "k2", "--features", "{analyser: char}"], "Did you mean analyzer?"),
        ([], "Missing option '--kernel'"),
    ],
)
def test_invalid_option_is_rejected(cli, stories_csv, options, cause):
    result = cli("gram", stories_csv, *options)
    assert result.exit_code == 2
    assert cause in result.stderr


@pytest.mark.parametrize("name", ["gram.npy", "gram.txt"])
def test_earlier_gram_matrix_is_replaced(cli, stories_csv, tmp_path, name):
    assert cli("gram", stories_csv, "--kernel", "poly", "--first", 9, "--out", tmp_path / name).exit_code == 0
    (tmp_path / name).chmod(0o600)
    assert cli("gram", stories_csv, *OPTIONS, "--out", tmp_path / name).exit_code == 0
    status = (tmp_path / name).stat()
    assert (status.st_size > 4 * 300**2, status.st_mode & 0o777) == (True, 0o600)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("test.csv", b"text,labels\noil,a\n"),
        ("tagger.model", b"PK\x03\x04"),
        ("train.svm", b"+1 1:0.5 2:1\n"),
        ("zero-based.svm", b"+1 0:1 1:1 7:1\n-1 0:1 3:2\n"),
        ("notes.npy", b"notes"),
        ("vectors.npy", np.ones((4, 3), np.float32)),
        ("square.npy", np.arange(9, dtype=np.float32).reshape(3, 3)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_file_of_another_kind_is_not_replaced(cli, stories_csv, tmp_path, name, content):
    path = tmp_path / name
    if isinstance(content, bytes):
        path.write_bytes(content)
    else:
        np.save(path, content)
    original_content = path.read_bytes()
    result = cli("gram", stories_csv, *OPTIONS, "--out", path)
    assert (result.exit_code, path.read_bytes()) == (2, original_content)
    assert "is not a Gram matrix" in result.stderr


def test_config_entry_and_features_are_options(cli, stories_csv, tmp_path):
    entry = "{name: sum, kernels: [nbsvm, {name: k2, features: {analyzer: char}}]}"
    options = ["--kernel", entry, "--weights", "[1, 2]", "--topic", "rare", "--out", tmp_path / "sum.npy"]
    assert cli("gram", stories_csv, *options).exit_code == 0
    options = ["--kernel", "k2", "--features", "{analyzer: char}", "--out", tmp_path / "part.npy"]
    assert cli("gram", stories_csv, *options).exit_code == 0
    expected = probtext.gram(stories_csv, "nbsvm", topic="rare") + 2 * np.load(tmp_path / "part.npy")
    np.testing.assert_allclose(np.load(tmp_path / "sum.npy"), expected, rtol=1e-6)


def test_plugin_in_the_working_directory_is_found(cli, stories_csv, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "gram_plugin.py").write_text(
        "from probtext.kernels import K2\n"
        "class scaled(K2):\n"
        "    scale_factor: float = 1\n"
        "    def formula(self, *sums): return self.scale_factor * super().formula(*sums)\n"
    )
    result = cli("gram", stories_csv, "--kernel", "gram_plugin:scaled", "--scale-factor", 3)
    assert "highest 3\n" in result.stdout, result.stderr
