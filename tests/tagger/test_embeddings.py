"""Models with a dense view, on the real all-MiniLM-L6-v2."""

import json
import shutil

import numpy as np
import pytest

from probtext import ProbtextError, Tagger
from probtext.tagger.cross_validation import CrossValidation
from tests.tagger.samples import LABELS, TEXTS, pack_model, unpack_model

MODEL_NAME = "sentence-transformers/all-MiniLM-L6-v2"
FEATURES = {"embeddings": MODEL_NAME}
KERNEL = {"name": "sum", "kernels": [{"name": name, "features": FEATURES} for name in ("gaussian", "linear")]}
NEW_TEXTS = ["cows grazing", "mortgage loans", "soccer"]


@pytest.fixture(scope="module")
def encoder():
    return pytest.importorskip("sentence_transformers").SentenceTransformer(MODEL_NAME, device="cpu")


@pytest.fixture(scope="module")
def model_path(encoder, tmp_path_factory):
    path = tmp_path_factory.mktemp("embeddings") / "dense.model"
    Tagger(KERNEL, 10).fit(TEXTS, LABELS).save(path)
    return path


def test_scores_follow_from_the_encoders_own_vectors(encoder, model_path):
    tagger = Tagger.load(model_path)
    support_texts = [TEXTS[int(name)] for name in tagger.model_.support_ids]
    products = encoder.encode(NEW_TEXTS) @ encoder.encode(support_texts).T
    values = (np.exp(2 * products - 2) + products) / 2
    expected = values @ tagger.model_.coefficients.T + tagger.model_.offsets
    np.testing.assert_allclose(tagger.decision_function(NEW_TEXTS), expected, atol=1e-4)
    assert tagger.predict_topics(NEW_TEXTS, top_k=1) == [["farming"], ["finance"], ["sport"]]
    top = tagger.explain("cows grazing")[0].evidence[0]
    assert TEXTS[int(top.id)].startswith("Cattle")
    column = tagger.model_.support_ids.index(top.id)
    assert top.weight == pytest.approx(values[0, column] * tagger.model_.coefficients[0, column], abs=1e-4)
    np.testing.assert_allclose(tagger.predict_proba([" "])[0], [5 / 14, 6 / 14, 5 / 14])


def test_local_directory_is_accepted_only_with_the_same_fingerprint(encoder, model_path, cli, tmp_path):
    encoder.save(str(same := tmp_path / "same"), create_model_card=False)
    scores = Tagger.load(model_path, embeddings=same).decision_function(NEW_TEXTS)
    assert np.array_equal(scores, Tagger.load(model_path).decision_function(NEW_TEXTS))
    with (shutil.copytree(same, other := tmp_path / "other") / "model.safetensors").open("r+b") as file:
        file.seek(10**6)
        file.write(bytes(400))
    result = cli("predict", model_path, "-", "--embeddings", other, stdin="soccer\n")
    assert (result.exit_code, result.stdout) == (2, "")
    assert f"{other} differs from the {MODEL_NAME}" in result.stderr


def test_file_with_another_fingerprint_is_refused(model_path, tmp_path):
    header, arrays = unpack_model(model_path)
    assert header["dense_views"][0]["encoder"]["source"] == MODEL_NAME
    header["dense_views"][0]["encoder"]["fingerprint"] = "0" * 64
    with pytest.raises(ProbtextError, match="differs from"):
        Tagger.load(pack_model(tmp_path / "model", header, arrays)).predict(NEW_TEXTS)


def test_embeddings_option_adds_the_dense_view(encoder, cli, tmp_path):
    words = {
        "animal": "cow horse sheep goat pig rabbit tiger lion wolf deer monkey camel",
        "fruit": "apple pear plum cherry grape melon peach mango lemon banana apricot fig",
    }
    records = [{"text": word, "labels": label} for label, text in words.items() for word in text.split()]
    (tmp_path / "words.json").write_text(json.dumps(records))
    cli("train", tmp_path / "words.json", "--embeddings", MODEL_NAME, "--out", tmp_path / "model")
    assert Tagger.load(tmp_path / "model").predict(["dog", "strawberry"]).tolist() == ["animal", "fruit"]


def test_topic_names_are_embedded_too(encoder, monkeypatch):
    def rank_trials(validation):  # these topics are too easy to gain from names
        return sorted(
            validation.trials,
            key=lambda trial: (trial.name_weight, len(trial.kernel.get_parts())),
            reverse=True,
        )

    monkeypatch.setattr(CrossValidation, "rank_trials", rank_trials)
    words = ["cow", "horse", "sheep", "tiger", "apple", "plum", "lemon", "piano", "drum", "flute"]
    texts = [f"photo {number} of a {word}" for word in words for number in range(5)]
    tagger = Tagger(C=30, folds=2, embeddings=MODEL_NAME).fit(texts, [text.split()[-1] for text in texts])
    view = next(view for view in tagger.model_.views.values() if view.encoder)
    assert tagger.model_.support_ids[-len(words) :] == ["(topic name)"] * len(words)
    np.testing.assert_allclose(view.matrix[-len(words) :], encoder.encode(sorted(words)), atol=1e-5)
