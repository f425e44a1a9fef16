import gzip
import json
import random
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from probtext import ProbtextError, Tagger
from probtext.kernels import Linear
from probtext.tagger import model_file
from tests.tagger.samples import (
    KERNEL_SPECS,
    LABELS,
    NEW_TEXTS,
    TEXTS,
    generate_corpus,
    pack_model,
    unpack_model,
)

VERSION_1 = Path(__file__).parent / "version1"  # released files: never write them again
VERSION_2 = Path(__file__).parent / "version2"
COMPOSITE_MODEL = VERSION_2 / "composite.model"
K2_MODEL = VERSION_1 / "k2.model"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "test.model"


@pytest.mark.parametrize(
    "source", [*sorted(VERSION_1.glob("*.model")), COMPOSITE_MODEL], ids=lambda p: p.name
)
def test_stored_file_gives_its_recorded_scores_even_after_saving_again(source, path):
    recorded = json.loads(source.with_name("recorded.json").read_text())[source.stem]
    Tagger.load(source).save(path)
    for tagger in (Tagger.load(source), Tagger.load(path)):
        assert tagger.predict(recorded) == [result["topics"] for result in recorded.values()]
        expected = [result["scores"] for result in recorded.values()]
        np.testing.assert_allclose(tagger.decision_function(recorded), expected, atol=1e-5)


def test_version_1_model_has_no_probabilities():
    tagger = Tagger.load(K2_MODEL)
    with pytest.raises(ProbtextError, match=r"no probabilities.*version 1"):
        tagger.predict_proba(NEW_TEXTS)
    with pytest.raises(ProbtextError, match="no probabilities"):
        tagger.predict_topics(NEW_TEXTS, min_probability=0.5)
    assert tagger.predict_topics(NEW_TEXTS[:1], top_k=2) == [["farming", "finance"]]


def test_documented_layout_is_enough_to_score_a_document(path):
    tagger = Tagger("k2", 30, stem=False).fit(TEXTS, LABELS)
    tagger.save(path)
    header, arrays = unpack_model(path)

    def build_matrix(name, width):
        lengths = arrays[f"{name}_lengths"]
        matrix = np.zeros((len(lengths), width))
        matrix[np.repeat(np.arange(len(lengths)), lengths), arrays[f"{name}_columns"]] = arrays[
            f"{name}_values"
        ]
        return matrix

    terms = header["sparse_views"][0]["terms"]
    support = build_matrix("count", len(terms))
    counts = Counter(["wheat", "wheat", "bank"])
    x = np.array([1 + np.log(counts[term]) if term in counts else 0 for term in terms])
    distances = np.abs(support / support.sum(axis=1, keepdims=True) - x / x.sum()).sum(axis=1)
    scores = (
        build_matrix("coefficient", len(support)) @ header["kernel"]["p"] ** distances + arrays["offsets"]
    )
    np.testing.assert_allclose(tagger.decision_function(["wheat wheat bank"])[0], scores, atol=1e-5)
    logits = np.interp(scores, header["calibration"]["knots"], header["calibration"]["logits"])
    np.testing.assert_allclose(
        tagger.predict_proba(["wheat wheat bank"])[0], 1 / (1 + np.exp(-logits)), atol=1e-4
    )


def test_stored_weights_and_uncompressed_arrays_give_the_same_scores(path, monkeypatch):
    monkeypatch.setattr(model_file, "MAX_COMPRESSED_BYTES", 0)
    texts, labels = generate_corpus(150)
    tagger = Tagger("linear", 10, folds=2).fit(texts, labels)
    tagger.save(path)
    assert unpack_model(path)[1]["weights0"].tobytes()[:400] in path.read_bytes()
    assert np.array_equal(Tagger.load(path).decision_function(texts), tagger.decision_function(texts))


@pytest.mark.parametrize("kernel", KERNEL_SPECS.values(), ids=list(KERNEL_SPECS))
def test_loaded_model_gives_the_same_scores_with_its_own_text_settings(kernel, path):
    tagger = Tagger(kernel, 10, stem=False, numbers=False, stop_words="english", log_counts=False)
    tagger.fit(TEXTS, LABELS).save(path)
    loaded = Tagger.load(path)
    assert np.array_equal(
        loaded.decision_function(TEXTS + NEW_TEXTS), tagger.decision_function(TEXTS + NEW_TEXTS)
    )
    assert loaded.model_.text == tagger.model_.text


def test_same_training_gives_the_same_bytes_on_any_number_of_threads(tmp_path):
    for jobs in (1, 3):
        Tagger(jobs=jobs).fit(TEXTS, LABELS).save(tmp_path / str(jobs))
    assert (tmp_path / "1").read_bytes() == (tmp_path / "3").read_bytes()


def test_newer_file_asks_for_an_upgrade(path):
    path.write_bytes(b"probtext model 3\nanything")
    with pytest.raises(ProbtextError, match=r"test\.model is a model of format 3, newer.*Upgrade"):
        Tagger.load(path)


@pytest.mark.parametrize("content", [b"", b"text,labels\n", b"\x80\x04K\x01.", b"probtext model 0\n"])
def test_another_kind_of_file_is_refused(content, path):
    path.write_bytes(content)
    with pytest.raises(ProbtextError, match="not a probtext model"):
        Tagger.load(path)


def test_missing_file_or_a_directory_is_refused(path):
    for invalid_path in (path, path.parent):
        with pytest.raises(ProbtextError, match="Cannot read the model"):
            Tagger.load(invalid_path)


def test_truncated_file_is_refused(path):
    content = K2_MODEL.read_bytes()
    for length in range(len(content) - 1, -1, -3):
        path.write_bytes(content[:length])
        with pytest.raises(ProbtextError, match=r"damaged|not a probtext model"):
            Tagger.load(path)


def test_damaged_bytes_are_refused_or_change_nothing(path):
    content, rng = K2_MODEL.read_bytes(), random.Random(0)
    scores = Tagger.load(K2_MODEL).decision_function(NEW_TEXTS)
    refused_count = 0
    for offset in range(0, len(content) + 1, 3):
        path.write_bytes(
            content[:offset] + rng.randbytes(rng.randrange(3)) + content[offset + rng.randrange(3) :]
        )
        try:
            tagger = Tagger.load(path)
        except ProbtextError:
            refused_count += 1
        else:
            assert np.array_equal(tagger.decision_function(NEW_TEXTS), scores)
    assert refused_count > 0.8 * len(content) / 3


@pytest.mark.parametrize(
    "source", [VERSION_1 / "linear.model", K2_MODEL, COMPOSITE_MODEL], ids=lambda p: p.name
)
def test_any_contents_with_a_valid_checksum_are_refused_or_give_finite_scores(source, path):
    rng = random.Random(1)
    values = [None, -1, 0, 1, 2**31, 1e300, "", "pk", "\ud800", [], ["a", "a"], {}, {"p": 2}, True]
    outcomes = Counter()
    for _ in range(300):
        header, arrays = unpack_model(source)
        if rng.random() < 0.5:
            parent, key = header, rng.choice(list(header))
            while isinstance(child := parent[key], dict | list) and child and rng.random() < 0.8:
                parent, key = child, rng.choice(list(child) if isinstance(child, dict) else range(len(child)))
            parent[key] = rng.choice(values)
        else:
            raw = rng.choice(list(arrays.values())).view(np.uint8)
            raw[rng.randrange(len(raw))] = rng.choice([0, 1, 127, 255, rng.randrange(256)])
        try:
            tagger = Tagger.load(pack_model(path, header, arrays))
        except ProbtextError:
            outcomes["refused"] += 1
        else:
            outcomes["loaded"] += 1
            assert np.isfinite(tagger.decision_function(NEW_TEXTS)).all()
            assert tagger.explain(TEXTS[0])
    assert min(outcomes["refused"], outcomes["loaded"]) > 50


@pytest.mark.parametrize(
    ("array", "value", "message"),
    [
        ("count_columns", 10**6, "count columns are out of range"),
        ("count_columns", -1, "count columns are out of range"),
        ("count_columns", 0, "columns are out of order"),
        ("count_lengths", 1, "row lengths do not add up"),
        ("count_values", 0, "count values are out of range"),
        ("coefficient_columns", len(TEXTS), "coefficient columns are out of range"),
        ("coefficient_lengths", -1, "coefficient lengths are out of range"),
        ("coefficient_values", np.inf, "coefficient values are out of range"),
        ("frequencies", len(TEXTS) + 1, "document frequencies are out of range"),
        ("offsets", np.nan, "offsets are out of range"),
    ],
)
def test_inconsistent_array_is_named(array, value, message, path):
    header, arrays = unpack_model(K2_MODEL)
    arrays[array][-1] = value
    with pytest.raises(ProbtextError, match=message):
        Tagger.load(pack_model(path, header, arrays))


def test_missing_text_setting_is_refused(path):
    for source, key in ((K2_MODEL, "log_counts"), (COMPOSITE_MODEL, "tokenizer")):
        header, arrays = unpack_model(source)
        del header["text"][key]
        with pytest.raises(ProbtextError, match="a text setting is missing"):
            Tagger.load(pack_model(path, header, arrays))


def test_loading_imports_nothing_that_the_file_names(path, monkeypatch):
    (path.parent / "named_by_a_model.py").write_text("")
    monkeypatch.syspath_prepend(path.parent)
    header, arrays = unpack_model(K2_MODEL)
    pack_model(path, header | {"kernel": "named_by_a_model:Kernel"}, arrays)
    before = set(path.parent.iterdir())
    with pytest.raises(ProbtextError, match="not a built-in kernel"):
        Tagger.load(path)
    header, arrays = unpack_model(COMPOSITE_MODEL)
    plugin = {"name": "named_by_a_model:Kernel"}
    for kernel in (
        plugin,
        {"name": "linear", "NAME": plugin["name"]},
        {"name": "sum", "kernels": [plugin]},
        {"name": "sum", "kernels": [plugin["name"]]},
        {"name": "sum", "Kernels": [plugin]},
        {"name": "linear", "features": {"vectors": str(path)}},
        {"name": "nbsvm", "alpha": 1.0},
    ):
        with pytest.raises(ProbtextError, match="damaged"):
            Tagger.load(pack_model(path, header | {"kernel": kernel}, arrays))
    assert "named_by_a_model" not in sys.modules
    assert set(path.parent.iterdir()) == before


def test_oversized_files_are_refused(path, monkeypatch):
    monkeypatch.setattr(model_file, "MAX_HEADER_BYTES", 2**22)
    header, arrays = unpack_model(K2_MODEL)
    with pytest.raises(ProbtextError, match="too large to be a model: its arrays"):
        Tagger.load(pack_model(path, header | {"count_entries": 2**31 - 1}, arrays))
    path.write_bytes(b"probtext model 1\n" + gzip.compress(b" " * 2**20) * 2000)
    with pytest.raises(ProbtextError, match="too large to be a model: its terms"):
        Tagger.load(path)


def test_model_that_could_not_be_loaded_is_not_written(path, monkeypatch):
    tagger = Tagger.load(K2_MODEL)
    monkeypatch.setattr(model_file, "MAX_ARRAY_BYTES", 100)
    with pytest.raises(ProbtextError, match="its arrays take over"):
        tagger.save(path)
    assert not path.exists()


def test_plugin_kernel_trains_but_is_not_saved(path):
    class Doubled(Linear):
        def formula(self, shared, own_x, own_z):
            return 2 * shared[0]

    doubled = Tagger(Doubled(), 10).fit(TEXTS, LABELS)
    same = Tagger("linear", 20).fit(TEXTS, LABELS)
    np.testing.assert_allclose(doubled.decision_function(TEXTS), same.decision_function(TEXTS), atol=0.01)
    with pytest.raises(ProbtextError, match="holds no code"):
        doubled.save(path)


def test_saving_replaces_only_a_model_or_an_empty_file(path):
    tagger = Tagger.load(K2_MODEL)
    for content in (b"", K2_MODEL.read_bytes()[:50]):
        path.write_bytes(content)
        tagger.save(path)
        assert Tagger.load(path).topics_ == ["farming", "finance", "sport"]
    path.write_text("my thesis")
    with pytest.raises(ProbtextError, match="is not a model"):
        tagger.save(path)
    assert path.read_text() == "my thesis"
