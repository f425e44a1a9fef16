"""Dense views: vectors from a file, and embeddings from the real all-MiniLM-L6-v2."""

import json
import shutil
import sys

import numpy as np
import pytest

import probtext
from probtext import ProbtextError
from probtext.features import embeddings
from probtext.features.dense import normalize_vectors, read_vectors
from probtext.features.embeddings import embed_texts, load_encoder
from tests.runs import run_experiment

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
TEXTS = [
    "My card was stolen",
    "Someone took my credit card",
    "It will rain tomorrow",
    "",
    "My card was stolen",
]


def test_rows_are_scaled_to_unit_length():
    vectors = normalize_vectors([[3, 4], [0, 0], [3e300, -4e300], [3e-300, 4e-300]])
    np.testing.assert_allclose(vectors, [[0.6, 0.8], [0, 0], [0.6, -0.8], [0.6, 0.8]], atol=1e-7)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "Cannot read"),
        (b"", "not a .npy file"),
        (b"1,2\n3,4\n", "not a .npy file"),
        (np.array([{}, {}]), "not a .npy file"),
        (np.ones(2), "must hold a matrix"),
        (np.ones((2, 2), complex), "real numbers"),
        (np.ones((3, 2)), "has 3 rows, and 2 documents"),
        (np.array([[1, 2], [np.nan, 1]]), "Row 1 .* NaN"),
    ],
)
def test_invalid_vector_file_is_rejected(tmp_path, content, cause):
    path = tmp_path / "vectors.npy"
    if isinstance(content, bytes):
        path.write_bytes(content)
    elif content is not None:
        np.save(path, content)
    with pytest.raises(ProbtextError, match=cause):
        read_vectors(path, 2)


def test_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "probtext.features.sentence_encoder", None)
    with pytest.raises(ProbtextError, match=r"probtext\[embeddings\]"):
        probtext.gram(TEXTS, "linear", features={"embeddings": "any"})


@pytest.fixture(scope="module")
def model():
    return pytest.importorskip("sentence_transformers").SentenceTransformer(MODEL, device="cpu")


@pytest.fixture(scope="module")
def model_directory(model, tmp_path_factory):
    model.save(str(directory := tmp_path_factory.mktemp("model")), create_model_card=False)
    return directory


@pytest.fixture
def encoded_texts(model, tmp_path, monkeypatch):
    """The texts that any model encodes during the test, which starts with an empty cache."""
    monkeypatch.setenv("PROBTEXT_CACHE", str(tmp_path / "cache"))
    texts, encoder_class = [], type(load_encoder(MODEL))
    encode = encoder_class.encode
    monkeypatch.setattr(
        encoder_class, "encode", lambda self, batch: texts.extend(batch) or encode(self, batch)
    )
    return texts


def test_gram_matrix_matches_the_models_cosines(model):
    vectors = model.encode(TEXTS, normalize_embeddings=True)
    matrix = probtext.gram(TEXTS, "linear", features={"embeddings": MODEL})
    np.testing.assert_allclose(matrix, vectors @ vectors.T, rtol=0, atol=1e-5)
    assert matrix[0, 1] > 0.5 > matrix[0, 2]


def test_cache_is_keyed_on_the_model_and_the_text(encoded_texts, model_directory, tmp_path):
    vectors = embed_texts(MODEL, TEXTS)
    assert sorted(encoded_texts) == sorted(set(TEXTS))
    encoded_texts.clear()
    np.testing.assert_array_equal(embed_texts(str(model_directory), ["new", *TEXTS])[1:], vectors)
    assert encoded_texts == ["new"]

    other_directory = shutil.copytree(model_directory, tmp_path / "other")
    pooling_path = other_directory / "1_Pooling" / "config.json"
    pooling_path.write_text(json.dumps(json.loads(pooling_path.read_text()) | {"pooling_mode": "cls"}))
    assert not np.allclose(embed_texts(str(other_directory), TEXTS[:1]), vectors[:1], atol=1e-3)


def test_interrupted_embedding_resumes(encoded_texts, monkeypatch):
    def interrupt_after_write(*arguments, write=embeddings._write_cached_vectors):
        write(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(embeddings, "_TEXTS_PER_BATCH", 2)
        patch.setattr(embeddings, "_write_cached_vectors", interrupt_after_write)
        with pytest.raises(KeyboardInterrupt):
            embed_texts(MODEL, TEXTS)
    embed_texts(MODEL, TEXTS)
    assert sorted(encoded_texts) == sorted(set(TEXTS))


def test_text_with_a_lone_surrogate_is_embedded(model):
    assert np.linalg.norm(embed_texts(MODEL, ["cut \ud83d"])) == pytest.approx(1)


def test_code_in_a_model_directory_does_not_run(model_directory, tmp_path):
    directory, marker = shutil.copytree(model_directory, tmp_path / "model"), tmp_path / "marker"
    (directory / "custom.py").write_text(f"open({str(marker)!r}, 'w').close()\nclass Module: ...\n")
    modules = json.loads((directory / "modules.json").read_text())
    modules[-1]["type"] = "custom.Module"
    (directory / "modules.json").write_text(json.dumps(modules))
    with pytest.raises(ProbtextError, match="Cannot load the embedding model"):
        embed_texts(str(directory), TEXTS)
    assert not marker.exists()


def test_run_embeds_on_the_requested_device_and_resumes(model, tmp_path, monkeypatch):
    devices, create_encoder = set(), embeddings._create_encoder
    monkeypatch.setattr(
        embeddings,
        "_create_encoder",
        lambda name, device: devices.add(device) or create_encoder(name, device),
    )
    texts = [f"{name} {number}" for name in ("puppy", "truck") for number in range(10)]
    corpus, test = (texts, ["animal"] * 10 + ["vehicle"] * 10), (["a dog", "a car"], ["animal", "vehicle"])
    config = {"kernels": [{"name": "gaussian", "features": {"embeddings": MODEL}}]}
    first, resumed = (run_experiment(config, tmp_path, corpus, test, device="cpu") for _ in range(2))
    assert [score.f1 for score in first.scores] == [100, 100]  # on words that training never saw
    assert (resumed.scores, devices) == (first.scores, {"cpu"})
