"""Both protocols, through whole experiments."""

import csv

import numpy as np
import pytest
from sklearn import metrics
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import normalize
from sklearn.svm import SVC

import probtext
from benchmarks import peer
from probtext.kernels import K2, Linear
from tests.runs import RecordingProgress, assert_results_equal, run_experiment
from tests.stories import (
    TOPICS,
    build_config,
    build_dataset,
    generate_single_label_stories,
    generate_stories,
    write_stories,
)

DATASET = build_dataset(generate_stories(300))
LABELS = dict(zip(TOPICS, DATASET.build_labels(list(TOPICS)).T, strict=True))
for_both_protocols = pytest.mark.parametrize("protocol", ["paper", "standard"])


def run_stories(directory, stories, kernels=("linear",), test_stories=None, **evaluation):
    directory.mkdir(exist_ok=True)
    config = build_config(write_stories(directory / "train.csv", stories), kernels, **evaluation)
    return run_experiment(
        config, directory / "run", test=test_stories and write_stories(directory / "test.csv", test_stories)
    )


def get_mean_metric(results, name):
    return np.mean([metric.value for metric in results.metrics if metric.metric == name])


def stack_cells(results, kernel, name):
    """[document, topic] of one array of the cells, for the first repeat."""
    return np.column_stack([np.atleast_2d(getattr(results.cell(kernel, t), name))[0] for t in results.topics])


def assert_scores_match_peer(results, matrix, seed=0):
    for score in results.scores:
        expected = peer.run_outer_fold(matrix, LABELS[score.topic], score.fold, seed)
        assert (score.C, score.tp, score.fp, score.fn) == expected


@pytest.mark.parametrize("kernel", [Linear(), K2()], ids=lambda kernel: kernel.name)
def test_paper_protocol_matches_scikit_learn(device, stories_csv, tmp_path, kernel):
    config = build_config(stories_csv, [kernel], protocol="paper", seed=4, document_frequencies="corpus")
    results = run_experiment(config, tmp_path / "fast", device=device)
    assert len(results.scores) == 15
    assert_scores_match_peer(
        results, peer.compute_gram(DATASET.counts, kernel.name, kernel.get_parameters()), 4
    )
    reference = run_experiment(config, tmp_path / "libsvm", overrides={"evaluation.search": "libsvm"})
    assert reference.scores == results.scores


def test_sum_of_sparse_and_dense_views_matches_scikit_learn(device, stories_csv, tmp_path):
    vectors = np.random.default_rng(0).normal(size=(300, 8)) + LABELS["middling"][:, None] * 0.7
    np.save(tmp_path / "vectors.npy", vectors)
    parts = [
        {"name": "k2", "features": {"ngram_range": [1, 2]}},
        {"name": "gaussian", "gamma": 1, "features": {"vectors": tmp_path / "vectors.npy"}},
    ]
    config = build_config(
        stories_csv, [{"name": "sum", "weights": [0.7, 0.3], "kernels": parts}], protocol="paper"
    )
    results = run_experiment(config | {"topics": ["middling"]}, tmp_path / "run", device=device)
    counts = CountVectorizer(ngram_range=(1, 2)).fit_transform([text for text, _ in generate_stories(300)])
    sparse_matrix = peer.compute_gram(counts, "k2", {"p": 0.5, "weighting": "uniform"})
    assert len(results.scores) == 5
    assert_scores_match_peer(results, 0.7 * sparse_matrix + 0.3 * rbf_kernel(normalize(vectors), gamma=1))


def test_tuned_kernel_gives_each_fold_the_score_of_its_choice(stories_csv, tmp_path):
    values = [0.01, 0.5, 0.95]
    kernels = [{"name": "k2", "tune": {"p": values}}, {"name": "k2", "p": values}]
    results = run_experiment(build_config(stories_csv, kernels), tmp_path)
    assert results.kernels == ["k2(p=tuned)", *(f"k2(p={p})" for p in values)]
    choices = {(choice.kernel, choice.fold): choice for choice in results.choices}
    scores = {score.key: (score.C, score.tp, score.fp, score.fn) for score in results.scores}
    for fold in range(5):
        best = max(results.kernels[1:], key=lambda kernel: max(choices[kernel, fold].inner_scores))
        assert choices["k2(p=tuned)", fold].candidate == best
        assert all(scores["k2(p=tuned)", topic, fold] == scores[best, topic, fold] for topic in TOPICS)


def test_standard_protocol_takes_the_argmax_of_one_vs_rest_svms(tmp_path):
    stories = generate_single_label_stories(300)
    results = run_stories(tmp_path, stories[:200], ["k2"], stories[200:], C=[10])
    matrix = peer.compute_gram(DATASET.counts, "k2", {"p": 0.5, "weighting": "uniform"})
    expected = []
    for positive in stack_cells(results, "k2(p=0.5)", "positive")[:200].T:
        model = SVC(
            kernel="precomputed", C=10, class_weight={1: 1 - positive.mean(), 0: positive.mean()}, tol=1e-5
        )
        expected.append(model.fit(matrix[:200, :200], positive).decision_function(matrix[200:, :200]))
    values, predicted = (
        stack_cells(results, "k2(p=0.5)", name)[200:] for name in ("decision_values", "predicted")
    )
    assert np.ptp(values - np.transpose(expected), axis=0).max() < 3e-3  # each topic has one threshold
    np.testing.assert_array_equal(predicted, np.eye(4, dtype=bool)[values.argmax(axis=1)])


@for_both_protocols
def test_repeat_uses_the_next_seed(stories_csv, tmp_path, protocol):
    repeated, second = (
        run_experiment(build_config(stories_csv, protocol=protocol, **settings), tmp_path / name)
        for name, settings in {"repeated": {"seed": 3, "repeats": 2}, "second": {"seed": 4}}.items()
    )
    actual, expected = repeated.cell("k2(p=0.5)", "rare"), second.cell("k2(p=0.5)", "rare")
    np.testing.assert_array_equal(actual.fold[1], expected.fold[0] + 5)
    np.testing.assert_array_equal(actual.decision_values[1], expected.decision_values[0])
    assert not np.array_equal(actual.fold[0], expected.fold[0])


@for_both_protocols
def test_results_are_independent_of_jobs(stories_csv, tmp_path, protocol):
    config = build_config(
        stories_csv, ["linear", {"name": "k2", "tune": {"p": [0.3, 0.7]}}], protocol=protocol
    )
    assert_results_equal(*(run_experiment(config, tmp_path / str(jobs), jobs=jobs) for jobs in (1, 5)))


@for_both_protocols
def test_held_out_labels_change_no_decision_value(tmp_path, protocol):
    stories = generate_stories(220)
    kernels = ["linear", "nbsvm", {"name": "k2", "tune": {"p": [0.3, 0.7]}}]
    flipped_stories = [(text, [topic for topic in TOPICS if topic not in topics]) for text, topics in stories]
    original, flipped = (
        run_stories(tmp_path / name, stories[:150], kernels, test_stories[150:], protocol=protocol)
        for name, test_stories in {"original": stories, "flipped": flipped_stories}.items()
    )
    assert flipped.scores != original.scores
    for kernel in original.kernels:
        for name in ("decision_values", "predicted"):
            np.testing.assert_array_equal(
                stack_cells(flipped, kernel, name), stack_cells(original, kernel, name)
            )


@for_both_protocols
@pytest.mark.parametrize(("mode", "is_isolated"), [("training", True), ("corpus", False)])
def test_held_out_text_changes_no_other_value_in_its_fold(tmp_path, protocol, mode, is_isolated):
    stories = generate_stories(120)
    edited = [(" ".join(text for text, _ in stories[1:9]) + " zebra", stories[0][1]), *stories[1:]]
    kernels = ["k2", "linear", "bm25", {"name": "pk", "weighting": "idf"}]
    kernels += [{"name": "k2", "features": cutoff} for cutoff in ({"min_df": 2}, {"max_features": 100})]
    runs = [
        run_stories(tmp_path / name, corpus, kernels, protocol=protocol, document_frequencies=mode, C=[10])
        for name, corpus in {"original": stories, "edited": edited}.items()
    ]
    is_unchanged = []
    for kernel in runs[0].kernels:
        before, after = (results.cell(kernel, "common") for results in runs)
        others = np.flatnonzero(before.fold[0] == before.fold[0, 0])[1:]
        assert before.decision_values[0, 0] != after.decision_values[0, 0]
        is_unchanged.append(
            np.array_equal(before.decision_values[0, others], after.decision_values[0, others])
        )
    assert is_unchanged == [True] + [is_isolated] * 5


@for_both_protocols
def test_shuffled_labels_score_at_chance(tmp_path, protocol):
    texts, topics = zip(*generate_stories(600), strict=True)
    shuffled = [topics[row] for row in np.random.default_rng(0).permutation(600)]
    true_run, shuffled_run = (
        run_stories(
            tmp_path / name,
            zip(texts, labels, strict=True),
            ["linear", "nbsvm"],
            protocol=protocol,
            C=[1, 30],
        )
        for name, labels in {"true": topics, "shuffled": shuffled}.items()
    )
    share = np.mean(["middling" in labels for labels in topics])
    all_positive_f1 = 200 * share / (1 + share)  # the best that labels alone allow
    for kernel in true_run.kernels:
        assert (
            shuffled_run.f1(kernel, "middling") < all_positive_f1 + 3 < true_run.f1(kernel, "middling") - 20
        )


@for_both_protocols
def test_rounding_does_not_leak_random_labels(find_data, tmp_path, protocol):
    corpus = find_data("../inputs/random-labels.csv")
    results = run_experiment("demo", tmp_path, corpus, overrides={"evaluation.protocol": protocol})
    # No two texts share a word, so the best that any fold can do is to call every document positive.
    assert max(score.f1 for score in results.scores) <= 200 / 3


@pytest.mark.parametrize("generate", [generate_stories, generate_single_label_stories])
def test_standard_protocol_keeps_duplicates_in_one_fold(tmp_path, generate):
    stories = generate(400)
    original = run_stories(tmp_path / "original", stories, C=[1, 10, 100])
    doubled_stories = stories + [(text.upper(), topics) for text, topics in stories]
    doubled = run_stories(tmp_path / "doubled", doubled_stories, C=[1, 10, 100])
    folds = stack_cells(doubled, "linear", "fold")
    assert (folds == np.tile(folds[:400, :1], (2, 1))).all()
    assert doubled.manifest.corpus.duplicates == 400
    assert get_mean_metric(doubled, "micro_f1") == pytest.approx(get_mean_metric(original, "micro_f1"))


@pytest.mark.parametrize("generate", [generate_stories, generate_single_label_stories])
def test_metrics_file_matches_scikit_learn(tmp_path, generate):
    results = run_stories(tmp_path, generate(200))
    names = ("fold", "positive", "predicted", "decision_values")
    folds, labels, predicted, values = (stack_cells(results, "linear", name) for name in names)
    expected = {}
    for fold in range(5):
        rows = folds[:, 0] == fold
        for average in ("micro", "macro"):
            expected[fold, f"{average}_f1"] = metrics.f1_score(labels[rows], predicted[rows], average=average)
        expected[fold, "average_precision"] = metrics.average_precision_score(labels[rows], values[rows])
        if generate is generate_single_label_stories:
            expected[fold, "accuracy"] = metrics.accuracy_score(labels[rows], predicted[rows])
    with (results.folder / "metrics.csv").open() as file:
        header, *records = csv.reader(file)
    assert header == ["corpus", "kernel", "train_size", "fold", "metric", "value"]
    assert {tuple(record[:3]) for record in records} == {("train.csv", "linear", "all")}
    assert {(int(fold), name): float(value) / 100 for *_, fold, name, value in records} == pytest.approx(
        expected
    )


def test_few_unlabelled_rows_of_a_single_label_corpus_are_skipped(tmp_path):
    stories, progress = generate_single_label_stories(150), RecordingProgress()
    expected = run_stories(tmp_path, stories, ["k2"])
    corpus = write_stories(tmp_path / "blank.csv", [*stories[:3], ("w1 w2", ()), *stories[3:]])
    results = run_experiment(build_config(corpus), tmp_path / "blank", progress=progress)
    assert results.scores == expected.scores
    assert any("skipped documents with no label" in note for note in progress.notes)


def test_unlabelled_test_rows_are_negatives_if_training_has_them(tmp_path):
    test_stories = [*generate_single_label_stories(30, seed=1), ("w1 w2", ())]
    results = run_stories(tmp_path, generate_stories(100), test_stories=test_stories)
    assert results.manifest.corpus.test_documents == 31


def test_topic_with_one_document_is_scored_under_the_standard_protocol(tmp_path):
    results = run_stories(tmp_path, [*generate_single_label_stories(100), ("w1 w2", ("unique",))])
    assert [(s.tp, s.fn) for s in results.scores if s.topic == "unique" and s.positive_count] == [(0, 1)]
    assert all(0 < metric.value <= 100 for metric in probtext.read_results(results.folder).metrics)


def test_thai_text_needs_tokenizer_2(tmp_path):
    random = np.random.default_rng(0)
    shared_words = ["วันนี้", "มาก", "และ", "ของ", "ประเทศ", "ข่าว", "ใหม่", "คน"]
    topic_words = {"sport": ["ฟุตบอล", "นักกีฬา", "แข่งขัน"], "economy": ["ธนาคาร", "ดอกเบี้ย", "ตลาดหุ้น"]}
    stories = [
        ("".join(random.permutation([*random.choice(shared_words, 8), *random.choice(words, 2)])), [topic])
        for topic, words in list(topic_words.items()) * 40
    ]
    config = build_config(write_stories(tmp_path / "thai.csv", stories), ["linear"])
    old, default = (
        get_mean_metric(run_experiment(config | {"text": text}, tmp_path / str(len(text))), "accuracy")
        for text in ({"tokenizer": 1}, {})
    )
    assert old < 65
    assert default > 95
