import csv
import io
import json
import select
import signal
import subprocess
import sys

import numpy as np
import pytest

from probtext import Tagger
from probtext.kernels import K1
from tests.conftest import ROOT
from tests.tagger.samples import LABELS, NEW_TEXTS, TEXTS, generate_classes, generate_corpus

PROBTEXT = [sys.executable, "-m", "probtext"]
VERSION_1_MODEL = ROOT / "tests" / "tagger" / "version1" / "k2.model"


def write_corpus(path, texts, labels, ids=None):
    rows = zip(ids or range(len(texts)), texts, labels, strict=True)
    path.write_text("".join(json.dumps({"id": i, "text": t, "labels": own}) + "\n" for i, t, own in rows))
    return path


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return write_corpus(tmp_path_factory.mktemp("tagger") / "mine.jsonl", TEXTS, LABELS)


@pytest.fixture(scope="module")
def model(cli, corpus):
    assert cli("train", corpus, "--kernel", "linear", "--out", corpus.with_suffix(".model")).exit_code == 0
    return corpus.with_suffix(".model")


def test_train_says_what_it_chose_and_agrees_with_the_library(cli, corpus, tmp_path):
    result = cli("train", corpus, "--out", tmp_path / "new" / "m")
    library = Tagger().fit(TEXTS, LABELS)
    output = " ".join(result.stdout.split())
    assert f"Chose {library.model_.kernel.label} with C = {library.model_.C:g}." in output
    assert f"expect micro-F1 {library.model_.expected_micro_f1:.1f}" in result.stdout
    scores = Tagger.load(tmp_path / "new" / "m").decision_function(NEW_TEXTS)
    assert np.array_equal(scores, library.decision_function(NEW_TEXTS))


def test_options_fix_the_kernel_c_and_the_text_settings(cli, corpus, tmp_path):
    options = "--kernel k1 --p 0.3 --weighting idf --C 7 --no-log-counts --no-stem --jobs 1 --memory 4G"
    cli("train", corpus, "--out", tmp_path / "m", *options.split())
    model = Tagger.load(tmp_path / "m").model_
    assert (model.kernel, model.C) == (K1(p=0.3, weighting="idf"), 7)
    assert (model.text.log_counts, model.text.stem) == (False, False)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--p 0.3", "Name the kernel with --kernel"),
        ("--kernel k2 --p 1", "p: should be less than 1"),
        ("--kernel probtext.kernels.probabilistic:WeightedKernel", "must be a subclass"),
        ("--C nan", "finite"),
        ("--folds 1", "folds: should be greater"),
        ("--memory 10M", "--memory 10M is below"),
        ("--kernel nbsvm", "term weights differ for each topic"),
        ('--kernel linear --features {"vectors":"a.npy"}', "no rows for new documents"),
        ("--within sport --first 1", "nothing to learn"),
    ],
)
def test_train_refuses_bad_options(cli, corpus, tmp_path, options, message):
    result = cli("train", corpus, "--out", tmp_path / "m", *options.split())
    assert (result.exit_code, list(tmp_path.iterdir())) == (2, [])
    assert message in result.stderr


def test_train_refuses_a_bad_destination_before_it_reads_the_corpus(cli, corpus):
    before = corpus.read_bytes()
    for out, message in [
        (corpus, "not a model"),
        (corpus.parent, "is a directory"),
        (corpus / "m", "Cannot write"),
    ]:
        result = cli("train", "missing.csv", "--out", out)
        assert result.exit_code == 2
        assert message in result.stderr
    assert corpus.read_bytes() == before


def test_every_format_of_predict_gives_the_librarys_results(cli, model):
    tagger, lines = Tagger.load(model), "\n".join(NEW_TEXTS) + "\n"
    topics, scores = tagger.predict(NEW_TEXTS), tagger.decision_function(NEW_TEXTS)

    result = cli("predict", model, "-", "--format", "jsonl", stdin=lines)
    records = [json.loads(line) for line in result.stdout.splitlines()]
    assert [(r["id"], r["topics"]) for r in records] == list(zip("12345", topics, strict=True))
    np.testing.assert_allclose([[r["scores"][t] for t in tagger.topics_] for r in records], scores, atol=1e-6)
    assert "they get the class priors: 2 (the first is 4)" in result.stderr
    probabilities = [list(record["probabilities"].values()) for record in records]
    np.testing.assert_allclose(probabilities, tagger.predict_proba(NEW_TEXTS), atol=1e-6)

    rows = list(
        csv.DictReader(io.StringIO(cli("predict", model, "-", "--format", "csv", stdin=lines).stdout))
    )
    assert [row["topics"].split(";") for row in rows] == topics
    np.testing.assert_allclose([float(row["score:sport"]) for row in rows], scores[:, 2], atol=1e-6)

    table = cli("predict", model, "-", stdin=lines).stdout.splitlines()
    assert table[1].split() == ["1", "farming", f"({scores[0, 0]:+.2f})"]


def test_top_k_and_min_probability_show_probabilities(cli, model):
    tagger, options = Tagger.load(model), ["predict", model, "-", "--top-k", 2]
    (topics,), (probabilities,) = tagger.predict_topics(["wheat"], top_k=2), tagger.predict_proba(["wheat"])
    (row,) = csv.DictReader(io.StringIO(cli(*options, "--format", "csv", stdin="wheat\n").stdout))
    assert row["topics"] == ";".join(topics)
    assert float(row["probability:sport"]) == pytest.approx(probabilities[2], abs=1e-6)
    table = cli(*options, "--min-probability", probabilities[0] - 1e-6, stdin="wheat\n").stdout
    assert table.splitlines()[1] == f"1   farming ({probabilities[0]:.3f})"


def test_version_1_model_refuses_only_what_needs_probabilities(cli):
    for options in (["--min-probability", 0.5], ["--probabilities"]):
        result = cli("predict", VERSION_1_MODEL, "-", *options, stdin="wheat\n")
        assert (result.exit_code, result.stdout) == (2, "")
        assert "no probabilities" in result.stderr
    result = cli("predict", VERSION_1_MODEL, "-", "--top-k", 2, "--format", "jsonl", stdin="wheat\n")
    assert list(record := json.loads(result.stdout)) == ["id", "topics", "scores"]
    assert len(record["topics"]) == 2


def test_text_and_svmlight_models_refuse_each_others_input(cli, model, corpus, tmp_path):
    (features := tmp_path / "counts.svm").write_text("a 1:2 3:1\nb 2:1 12:1\na 1:1\nb 2:3\n")
    for _ in range(2):  # the second run reads the cached counts
        assert cli("train", features, "--out", tmp_path / "m").exit_code == 0
        assert json.loads(cli("evaluate", tmp_path / "m", features, "--json").stdout)["accuracy"] == 100
    for command in ("predict", "evaluate"):
        for model_path, source in ((model, features), (VERSION_1_MODEL, features), (tmp_path / "m", corpus)):
            result = cli(command, model_path, source)
            assert (result.exit_code, result.stdout) == (2, "")
            assert "raw text" in result.stderr
            assert "svmlight features" in result.stderr


def test_train_finds_a_plugin_in_the_working_directory_and_refuses_it_before_reading(
    cli, tmp_path, monkeypatch
):
    (tmp_path / "local_kernel.py").write_text("from probtext.kernels import K2\nclass Mine(K2): pass\n")
    monkeypatch.chdir(tmp_path)
    result = cli("train", "missing.csv", "--kernel", "local_kernel:Mine", "--out", "m")
    assert "cannot hold the plug-in kernel Mine" in result.stderr


def test_label_errors_name_the_flipped_document_and_replace_only_their_own_file(cli, tmp_path):
    texts, labels = generate_classes(60, topic_count=2, signal=0.6)
    true_label, labels[9], labels[0] = labels[9], min({"t0", "t1"} - {labels[9]}), None
    texts[9] = f"=1+1 {texts[9]}"
    corpus, errors = write_corpus(tmp_path / "noisy.jsonl", texts, labels), tmp_path / "errors.csv"
    arguments = ["train", corpus, "--kernel", "linear", "--out", tmp_path / "m", "--label-errors"]
    errors.write_text("id,labels\n")
    for destination in (errors, corpus, tmp_path / "m"):
        assert cli(*arguments, destination).exit_code == 2
    assert (errors.read_text(), (tmp_path / "m").exists()) == ("id,labels\n", False)
    errors.unlink()
    for _ in range(2):
        result = cli(*arguments, errors)
        assert result.exit_code == 0
    assert "skipped documents with no label, as every other has exactly one: 1 (0)" in result.stderr
    first = next(csv.DictReader(io.StringIO(errors.read_text())))
    assert float(first.pop("disagreement")) > 0.9
    assert first == {"id": "9", "labels": labels[9], "suggested": true_label, "text": f"'{texts[9]}"}


def test_evaluate_adds_accuracy_and_confused_pairs_for_single_labels(cli, tmp_path):
    texts = ["wheat", "bank", "goal"]
    Tagger("linear").fit(texts, ["a", "b", "c"]).save(tmp_path / "m")
    test = write_corpus(tmp_path / "test.jsonl", [*texts, "goal", "goal"], ["a", "b", "c", "a", "a"])
    figures = json.loads(cli("evaluate", tmp_path / "m", test, "--json").stdout)
    assert (figures["accuracy"], figures["precision_at_1"]) == (60, 60)
    assert figures["confusion_matrix"] == [[1, 0, 2], [0, 1, 0], [0, 0, 1]]
    table = " ".join(cli("evaluate", tmp_path / "m", test).stdout.split())
    assert "Accuracy 60.0." in table
    assert table.endswith("label predicted documents a c 2")


def test_predict_answers_each_line_of_a_slow_pipe_and_exits_cleanly_while_reading(model):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(
        [*PROBTEXT, "predict", model, "-", "--format", "jsonl"], text=True, **pipes
    ) as process:
        for text, topic in (("wheat fields", "farming"), ("the team scored", "sport")):
            print(text, file=process.stdin, flush=True)
            assert select.select([process.stdout], [], [], 120)[0]
            assert json.loads(process.stdout.readline())["topics"] == [topic]
        process.stdout.close()
        print("nobody reads the answer", file=process.stdin, flush=True)
        assert (process.wait(120), process.stderr.read()) == (1, "")


def test_predict_reads_a_directory_of_unlabelled_files(cli, model, tmp_path):
    (tmp_path / "a.txt").write_text("wheat fields")
    (tmp_path / "b").write_text("the team scored")
    lines = cli("predict", model, tmp_path).stdout.splitlines()
    assert [line.split()[:2] for line in lines[1:]] == [["a.txt", "farming"], ["b", "sport"]]


def test_a_long_stream_has_one_header(cli, model):
    lines = cli("predict", model, "-", "--format", "csv", stdin="wheat\n" * 5000).stdout.splitlines()
    assert [line.partition(",")[0] for line in lines] == ["id", *map(str, range(1, 5001))]


@pytest.mark.parametrize("output_format", ["table", "csv", "jsonl"])
def test_explain_shows_words_and_not_stems(cli, model, output_format):
    result = cli("predict", model, "-", "--explain", "--format", output_format, stdin="Penalties saved\n")
    assert "penalties" in result.stdout
    assert "penalti " not in result.stdout
    assert "from 10:" in result.stdout or '"id": "10"' in result.stdout


def test_users_text_stays_text(cli, tmp_path):
    names = ["=1+1", "[red]\x1b[2Jx", 'a,"b"\nc']
    corpus = write_corpus(tmp_path / "odd.jsonl", ["wheat", "bank", "goal"], [[n] for n in names], names)
    cli("train", corpus, "--out", tmp_path / "m")

    def get_output(*arguments):
        return cli(arguments[0], tmp_path / "m", corpus, *arguments[1:]).stdout

    records = map(json.loads, get_output("predict", "--format", "jsonl").splitlines())
    assert [(record["id"], record["topics"]) for record in records] == [(name, [name]) for name in names]
    rows = list(csv.reader(io.StringIO(get_output("predict", "--format", "csv", "--explain"))))
    assert [row[0] for row in rows[1:]] == ["'=1+1", r"[red]\x1b[2Jx", names[2]]
    assert not any(cell.startswith("=") for row in rows for cell in row)
    for table in (get_output("predict", "--explain"), get_output("evaluate")):
        assert r"[red]\x1b[2Jx" in table
        assert r'a,"b"\nc' in table


def test_evaluate_counts_every_trained_topic_and_lists_unseen_labels(cli, model, tmp_path):
    texts = ["wheat fields", "the team scored", "cattle barn"]
    test = write_corpus(tmp_path / "test.jsonl", texts, [["farming"], ["sport", "chess"], ["sport"]])
    figures = json.loads(cli("evaluate", model, test, "--json").stdout)
    assert figures["micro_f1"] == pytest.approx(200 / 3)
    assert figures["macro_f1"] == pytest.approx((200 / 3 + 0 + 200 / 3) / 3)
    assert figures["topics"]["sport"] == pytest.approx(
        {"documents": 2, "precision": 100, "recall": 50, "f1": 200 / 3, "tp": 1, "fp": 0, "fn": 1}
    )
    assert figures["unseen_labels"] == {"chess": 1}
    table = " ".join(cli("evaluate", model, test).stdout.split())
    assert "micro average 3 66.7 66.7 66.7 macro average 50.0 50.0 44.4" in table
    assert "chess (1)" in table


def test_evaluate_refuses_a_corpus_with_no_labels(cli, model):
    result = cli("evaluate", model, "-", stdin="wheat\n")
    assert result.exit_code == 2
    assert "nothing to compare with" in result.stderr


def test_embeddings_option_is_refused_for_a_model_without_them(cli, model, corpus):
    assert "--embeddings does not apply" in cli("evaluate", model, corpus, "--embeddings", "any").stderr


def test_swapped_arguments_get_one_message(cli, model, corpus):
    result = cli("predict", corpus, model)
    assert result.exit_code == 2
    assert "mine.jsonl is not a probtext model" in result.stderr


def test_predict_into_a_closed_pipe_ends_quietly(model, tmp_path):
    (tmp_path / "lines").write_text("wheat\n" * 50_000)
    command = [*PROBTEXT, "predict", model, tmp_path / "lines", "--input-format", "lines"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(b"id")
        process.stdout.close()
        assert process.stderr.read() == b""


def test_predict_loads_no_heavy_library(model):
    command = [sys.executable, "-X", "importtime", *PROBTEXT[1:], "predict", model, "-"]
    log = subprocess.run(
        command, input="wheat unseenness\n", capture_output=True, text=True, check=True
    ).stderr
    loaded = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "numpy" in loaded
    assert not loaded & {"sklearn", "libsvm", "matplotlib", "numba", "pandas", "nltk"}


def test_ctrl_c_stops_training_and_keeps_the_old_model(model, tmp_path):
    texts, labels = generate_corpus(3000, topic_count=200, signal=0.05)
    corpus = write_corpus(tmp_path / "long.jsonl", [*texts, "comet"], [*labels, ["space"]])
    (tmp_path / "m").write_bytes(model.read_bytes())
    command = [*PROBTEXT, "train", corpus, "--out", tmp_path / "m", "--folds", "100"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert any("one or two examples" in line for line in process.stderr)
        process.send_signal(signal.SIGINT)
        assert process.stderr.read() == "Stopped.\n"
    assert process.returncode == 130
    assert (tmp_path / "m").read_bytes() == model.read_bytes()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["long.jsonl", "m"]
