import random

import numpy as np
import pytest
from sklearn.svm import SVC

from probtext import GramTransformer, ProbtextError, Tagger
from probtext.backends.devices import Resources
from probtext.datasets import CorpusSettings, Document, read_documents
from probtext.datasets.dataset import build_label_matrix
from probtext.features import build_dataset, load_dataset
from probtext.kernels import K2, Linear, create_kernel
from probtext.tagger.evaluation import evaluate_batches
from probtext.tagger.label_errors import rank_label_errors
from probtext.tagger.prediction import predict_batches
from probtext.tagger.selection import list_training_views
from probtext.tagger.settings import TrainingSettings, create_text_settings
from probtext.tagger.training import train_model
from tests.tagger.samples import KERNEL_SPECS, LABELS, NEW_TEXTS, TEXTS, generate_classes, generate_corpus

TEXT = create_text_settings({})


def train_on_texts(texts, labels, **values):
    settings = TrainingSettings(**values)
    documents = map(Document, map(str, range(len(texts))), texts, map(tuple, labels))
    dataset = build_dataset(documents, "test", TEXT, list_training_views(settings))
    return train_model(dataset, TEXT, settings, Resources())


@pytest.mark.parametrize("kernel_name", KERNEL_SPECS)
def test_scores_are_those_of_svc_less_the_thresholds(kernel_name):
    texts, labels = generate_corpus(150)
    kernel, new_texts = create_kernel(KERNEL_SPECS[kernel_name]), [f"{text} unseen" for text in texts[100:]]
    result = train_on_texts(texts[:100], labels[:100], kernels=[kernel], C=[30], folds=2)
    transformer = GramTransformer(kernel, text={"log_counts": True})
    gram, expected = transformer.fit_transform(texts[:100]), []
    for positive in build_label_matrix(labels[:100], result.model.topics).T:
        svc = SVC(
            C=30, kernel="precomputed", class_weight={True: 1 - positive.mean(), False: positive.mean()}
        )
        expected.append(svc.fit(gram, positive).decision_function(transformer.transform(new_texts)))
    (batch,) = predict_batches(result.model, [Document("", text) for text in new_texts])
    np.testing.assert_allclose(batch.scores, np.transpose(expected) - result.selection.thresholds, atol=0.01)


def test_better_c_is_chosen():
    assert (
        train_on_texts(*generate_corpus(150, label_counts=[0, 1, 2]), kernels=[K2()], C=[1e-4, 100]).model.C
        == 100
    )


def test_duplicates_do_not_inflate_the_expected_f1():
    texts, labels = generate_classes(150, topic_count=2, signal=0)
    tagger = Tagger("linear", 100).fit(texts + [text.upper() for text in texts], labels * 2)
    assert tagger.model_.expected_micro_f1 == pytest.approx(50, abs=12)  # the words say nothing of the label
    assert (
        tagger.model_.expected_micro_f1 == Tagger("linear", 100).fit(texts, labels).model_.expected_micro_f1
    )


def test_copies_with_different_labels_all_count():
    texts, labels = generate_classes(60, topic_count=2)
    first, second = sorted(set(labels))
    tagger = Tagger("linear", 100).fit([*texts, *["thanks"] * 6], [*labels, first, *[second] * 5])
    assert tagger.model_.training_document_count == 66
    assert list(tagger.predict(["thanks"])) == [second]


@pytest.mark.parametrize("label_counts", [[1], [1, 2], [0, 1, 2]])
def test_documents_get_as_many_topics_as_training_documents_have(label_counts):
    tagger = Tagger("linear", 10).fit(*generate_corpus(200, label_counts=label_counts, signal=0.5))
    texts, _ = generate_corpus(100, seed=1, label_counts=[0, 1, 2], signal=0.5)
    counts = list(map(len, tagger.predict(texts)))
    assert min(counts) == min(label_counts)
    assert (max(counts) > 1) == (max(label_counts) > 1)


@pytest.mark.parametrize("label_counts", [[1], [0, 1, 2]])
@pytest.mark.parametrize("example_count", [1, 2])
def test_topic_with_one_or_two_examples_is_learnt(example_count, label_counts):
    texts, labels = generate_corpus(150, label_counts=label_counts)
    examples = ["comet orbit telescope w1", "telescope finds comet w2"][:example_count]
    tagger = Tagger().fit(texts + examples, labels + ["space"] * example_count)
    assert tagger.predict(["telescope orbit comet w7 w8"]) == [["space"]]
    assert not any("space" in topics for topics in tagger.predict(generate_corpus(100, seed=1)[0]))


def test_topic_of_every_document_is_always_predicted():
    predicted = Tagger().fit(TEXTS, [[*topics, "news"] for topics in LABELS]).predict(NEW_TEXTS)
    assert all("news" in topics for topics in predicted)
    assert set(predicted[0]) == {"farming", "news"}


def test_two_documents_are_enough():
    tagger = Tagger().fit(["wheat farm", "bank loan"], ["farming", "finance"])
    assert tagger.predict(["a loan", "wheat"]).tolist() == ["finance", "farming"]


@pytest.mark.parametrize("seed", range(40))
def test_any_tiny_corpus_trains_or_is_refused(seed, tmp_path):
    rng = random.Random(seed)
    texts = [" ".join(rng.choices("abcd", k=rng.randrange(4))) for _ in range(rng.randrange(1, 9))]
    labels = [rng.sample("xyz", rng.randrange(3)) for _ in texts]
    tagger = Tagger(rng.choice([None] * 4 + [*KERNEL_SPECS.values()]), rng.choice([None, 1e-6, 1e3]))
    if len(set(map(frozenset, labels))) > 1 and any(texts):
        tagger.fit(texts, labels).save(tmp_path / "model")
        loaded = Tagger.load(tmp_path / "model")
        assert np.isfinite(
            [loaded.decision_function([*texts, "e"]), loaded.predict_proba([*texts, "e"])]
        ).all()
        assert loaded.explain("a b e")
    else:
        with pytest.raises(ProbtextError, match=r"has a label|the same labels|has a word"):
            tagger.fit(texts, labels)


@pytest.mark.parametrize("name", ["linear", "k2"])
def test_view_with_no_term_does_not_affect_predictions(name, tmp_path):
    kernel = {"name": "sum", "kernels": ["linear", {"name": name, "features": {"min_df": 99}}]}
    Tagger(kernel, 20).fit(TEXTS, LABELS).save(tmp_path / "model")
    tagger = Tagger.load(tmp_path / "model")
    assert list(map(sorted, tagger.predict(TEXTS))) == LABELS
    assert tagger.explain(TEXTS[0])[0].evidence[0].id == "0"


def test_too_many_labels_are_refused():
    with pytest.raises(ProbtextError, match="10,001 topics, and the limit is 10,000"):
        Tagger().fit(["word"] * 10_001, range(10_001))


@pytest.mark.parametrize("label_counts", [[1], [1, 2]])
def test_probabilities_are_calibrated_on_new_documents(label_counts):
    texts, labels = generate_corpus(5000, label_counts=label_counts, signal=0.12)
    tagger = Tagger("linear", 3).fit(texts[:1000], labels[:1000])
    probabilities = tagger.predict_proba(texts[1000:]).ravel()
    errors = probabilities - build_label_matrix(labels[1000:], tagger.topics_).ravel()
    assert np.abs(np.bincount((probabilities * 10).astype(int), errors)).sum() / len(errors) < 0.03


@pytest.mark.parametrize("label_counts", [[1], [1, 2]])
def test_flipped_labels_rank_first_among_label_errors(label_counts):
    texts, true_labels = generate_corpus(400, topic_count=6, label_counts=label_counts, signal=0.6)
    labels = [[min({"t0", "t1", "t2"} - {*own})] for own in true_labels[:20]] + true_labels[20:]
    result = train_on_texts([*texts, "comet"], [*labels, ["space"]], kernels=[Linear()], C=[3])
    errors = rank_label_errors(result.model, result.dataset, result.selection.out_of_fold_scores)
    top_errors = [error for error in errors[:20] if error.row < 20]
    assert len(top_errors) >= 16
    assert sum(error.suggested_topics == true_labels[error.row] for error in top_errors) >= 12
    assert 400 not in [error.row for error in errors]  # a topic's only example has no out-of-fold score


def test_modapte_keeps_its_quality_with_a_linear_kernel(find_data):
    training, test = (
        CorpusSettings(source=find_data("reuters21578.tar.gz"), split=split) for split in ("train", "test")
    )
    settings = TrainingSettings(kernels=[Linear()], C=[100], folds=2)
    model = train_model(load_dataset(training, TEXT), TEXT, settings, Resources()).model
    result = evaluate_batches(model, predict_batches(model, read_documents(test)), "ModApte")
    assert len(result.topics) == 90
    assert result.micro_f1 >= 88
    assert result.macro_f1 >= 56
