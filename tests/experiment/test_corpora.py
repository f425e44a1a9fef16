"""Test corpora, train sizes, several corpora, and corpora in memory."""

import numpy as np
import pandas as pd
import pytest

import probtext
from probtext import ProbtextError
from probtext.experiment import executor
from tests.runs import RecordingProgress, assert_results_equal, run_experiment, write_corpora_config
from tests.stories import build_config, generate_single_label_stories, generate_stories, write_stories

STORIES = generate_stories(140)
TEXTS, LABELS = [text for text, _ in STORIES], [list(topics) for _, topics in STORIES]
CONFIG = {"kernels": ["linear"], "evaluation": {"C": [1, 30]}}


@pytest.fixture(scope="module", params=["paper", "standard"])
def config(request, tmp_path_factory):
    return write_corpora_config(tmp_path_factory.mktemp("corpora"), request.param)


@pytest.fixture(scope="module")
def finished(config, tmp_path_factory):
    return run_experiment(config, tmp_path_factory.mktemp("finished"))


def test_each_corpus_and_size_has_the_results_of_a_separate_run(config, finished, tmp_path):
    assert (finished.corpora, finished.missing) == (["folds", "fixed"], [])
    for name, corpus in config["corpora"].items():
        for size in (40, "all"):
            separate_config = config | {"corpora": None, "corpus": corpus}
            separate = run_experiment(
                separate_config, tmp_path / f"{name}-{size}", overrides={"evaluation.train_sizes": size}
            )
            selected = finished.select(name, size)
            pd.testing.assert_frame_equal(
                *(r.to_frame().drop(columns="corpus") for r in (selected, separate))
            )
            assert [metric.value for metric in selected.metrics] == [
                metric.value for metric in separate.metrics
            ]
    assert_results_equal(probtext.read_results(finished.folder), finished)


def test_test_corpus_is_the_only_held_out_part(finished):
    results = finished.select("fixed")
    assert (results.manifest.corpus.test_documents, results.manifest.corpus.test_overlap) == (40, 10)
    cell = results.cell("linear", "common")
    assert cell.fold.tolist() == [[-1] * 120 + [0] * 40]
    assert np.isnan(cell.decision_values[0]).tolist() == [True] * 120 + [False] * 40


@pytest.mark.filterwarnings("error")
def test_train_size_limits_the_documents_of_every_fit(config, tmp_path, monkeypatch):
    sizes, train_models = [], executor.train_models

    def record_sizes(grams, kernel, problems, *arguments):
        for _, split, _ in problems:
            assert np.array_equal(split.statistics_rows, split.training)
            sizes.append(int(split.training.sum()))
        return train_models(grams, kernel, problems, *arguments)

    monkeypatch.setattr(executor, "train_models", record_sizes)
    progress = RecordingProgress()
    run_experiment(config, tmp_path, overrides={"evaluation.train_sizes": [10, 110]}, progress=progress)
    assert set(sizes) == {10, 96, 110}
    assert "folds trains on 96 documents, so the train size 110 means all." in progress.notes


def test_run_resumes_with_more_corpora_and_sizes(config, finished, tmp_path):
    first_corpus = {"corpora": {"fixed": config["corpora"]["fixed"]}}
    partial = run_experiment(config | first_corpus, tmp_path, overrides={"evaluation.train_sizes": [40]})
    partial.get_cell_path("linear", "common").unlink()
    progress = RecordingProgress()
    assert_results_equal(run_experiment(config, tmp_path, progress=progress), finished)
    assert any(note.startswith("Resuming: 7 of ") for note in progress.notes)


def test_resume_rejects_a_different_test_corpus(config, finished):
    with pytest.raises(ProbtextError, match="another corpus fixed"):
        run_experiment(
            config, finished.folder, overrides={"corpora.fixed.test": config["corpora"]["fixed"]["source"]}
        )


def test_invalid_selection_names_the_choices(finished):
    with pytest.raises(ProbtextError, match="folds, fixed"):
        finished.f1("linear", "common")
    with pytest.raises(ProbtextError, match="40, all"):
        finished.select("folds", 50)
    with pytest.raises(ProbtextError, match="Did you mean linear"):
        finished.select("folds").f1("lineal", "common")


def test_test_topics_that_training_lacks_are_reported(stories_csv, tmp_path):
    progress = RecordingProgress()
    test_path = write_stories(tmp_path / "test.csv", generate_single_label_stories(30))
    run_experiment(CONFIG, tmp_path / "run", stories_csv, test_path, progress=progress)
    assert "test.csv: topics that training lacks are not scored: other." in progress.notes
    for labels, cause in ((["0"], "no topic in common"), ([], "has no labels")):
        with pytest.raises(ProbtextError, match=cause):
            run_experiment(
                CONFIG, tmp_path / "other", stories_csv, write_stories(test_path, [("oil", labels)])
            )


def test_tokenised_corpus_skips_kernels_that_need_raw_text(stories_csv, tmp_path):
    counts_path = tmp_path / "counts.svm"
    counts_path.write_text("".join(f"{row % 2} {row % 2 + 1}:1 {row + 3}:2\n" for row in range(30)))
    kernels = ["linear", {"name": "k2", "label": "characters", "features": {"analyzer": "char"}}]
    config = CONFIG | {"corpora": {"counts": counts_path, "text": stories_csv}, "kernels": kernels}
    results = run_experiment(config, tmp_path / "both")
    assert [results.select(name).kernels for name in results.corpora] == [
        ["linear"],
        ["linear", "characters"],
    ]
    with pytest.raises(ProbtextError, match="no raw text"):
        run_experiment(build_config(counts_path, kernels), tmp_path / "one")


@pytest.fixture(scope="module")
def file_results(tmp_path_factory):
    directory = tmp_path_factory.mktemp("file")
    paths = (
        write_stories(directory / "a.csv", STORIES[:100]),
        write_stories(directory / "b.csv", STORIES[100:]),
    )
    return run_experiment(CONFIG, directory / "run", *paths)


@pytest.mark.parametrize(
    "convert",
    [
        lambda texts, labels: (texts, labels),
        lambda texts, labels: (np.array(texts), pd.Series(labels, index=range(5, 5 + len(labels)))),
        lambda texts, labels: (iter(texts), list(map(set, labels))),
        lambda texts, labels: pd.DataFrame({"text": texts, "labels": labels}),
        lambda texts, labels: pd.DataFrame(
            {"Text": texts, "Labels": [";".join(row) or None for row in labels]}
        ),
    ],
    ids=["lists", "array and series", "iterator and sets", "frame of lists", "frame of strings"],
)
def test_corpus_in_memory_matches_the_file(file_results, tmp_path, convert):
    corpus, test = convert(TEXTS[:100], LABELS[:100]), convert(TEXTS[100:], LABELS[100:])
    assert run_experiment(CONFIG, tmp_path, corpus, test).scores == file_results.scores


def test_run_takes_texts_and_labels_and_displays_a_table(tmp_path, capsys):
    results = probtext.run(
        CONFIG | {"kernels": [{"name": "k2", "label": "<k2>"}]}, corpus=TEXTS, labels=LABELS, out=tmp_path
    )
    assert (tmp_path / "report.html").exists()
    frame = results.to_frame()
    assert frame[frame.topic == "rare"].f1.mean() == pytest.approx(results.f1("<k2>", "rare"))
    micro_f1 = np.mean([metric.value for metric in results.metrics if metric.metric == "micro_f1"])
    assert all(text in results._repr_html_() for text in ("&lt;k2&gt;", f"<td>{micro_f1:.1f}</td>"))
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"corpus": TEXTS}, "a pair"),
        ({"corpus": TEXTS, "labels": LABELS[1:]}, "140 texts, but 139 labels"),
        ({"corpus": [None, *TEXTS[1:]], "labels": LABELS}, "Document 0 is NoneType"),
        ({"corpus": pd.DataFrame({"text": TEXTS})}, "has no labels"),
        ({"corpus": pd.DataFrame({"text": TEXTS}), "labels": LABELS}, "`labels` goes with a list of texts"),
        ({"labels": LABELS}, "`labels` goes with a list of texts"),
        ({"corpus": [], "labels": []}, "no documents"),
        ({"corpus": "demo", "jobs": 0}, "jobs"),
        ({"corpus": "demo", "device": "gpu"}, "auto, cpu, cuda"),
    ],
)
def test_invalid_arguments_are_rejected(tmp_path, arguments, cause):
    with pytest.raises(ProbtextError, match=cause):
        probtext.run(CONFIG, out=tmp_path, **arguments)
