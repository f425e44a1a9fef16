import os

import numpy as np
import pytest

from benchmarks import ingestion
from probtext.datasets import CorpusSettings, Document, cache, digest
from probtext.features import FeatureSettings, TextSettings, build_dataset, load_dataset, loading
from probtext.progress import SILENT, Progress
from tests.datasets.samples import write_directory, write_file
from tests.runs import RecordingProgress

DOCUMENTS = [Document("a", "tax oil oil", ("x", "y")), Document("b", "?", ("y",)), Document("c", "bank")]
BIGRAMS = FeatureSettings(ngram_range=(2, 2))


@pytest.fixture
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("PROBTEXT_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def table_path(tmp_path, cache_directory):
    return write_file(tmp_path / "t.csv", "text,labels\noil banks,a;b\n,b\n")


def load_corpus(source, progress=SILENT, text=None, features=(), **settings):
    return load_dataset(CorpusSettings(source=source, **settings), text or TextSettings(), features, progress)


def list_contents(dataset):
    counts = dataset.counts
    layout = (counts.dtype, counts.indices.dtype, counts.indptr.dtype, bool(counts.has_canonical_format))
    assert layout == (np.float32, np.int32, np.int32, True)
    views = {name: (view.terms, view.matrix.toarray().tolist()) for name, view in dataset.views.items()}
    return dataset.ids, views, dataset.topics, dataset.text_digests.tolist(), dataset.name, dataset.notes


def test_dataset_holds_counts_topics_and_notes():
    dataset = build_dataset(DOCUMENTS, "mine", TextSettings())
    expected_view = ["bank", "oil", "tax"], [[0, 2, 1], [0, 0, 0], [1, 0, 0]]
    assert list_contents(dataset)[:2] == (["a", "b", "c"], {"words": expected_view})
    assert (len(dataset), dataset.empty_document_count, dataset.topic_counts) == (3, 1, {"x": 1, "y": 2})
    assert dataset.build_labels(["y", "x"]).tolist() == [[True, True], [True, False], [False, False]]
    assert dataset.notes == ("mine: documents with no terms, kept as zeros: 1 (the first is b).",)


def test_concatenation_equals_counting_both_parts_together():
    documents = [*DOCUMENTS, Document("d", "ant oil zoo", ("z",))]
    first, second, expected = (
        build_dataset(part, "mine", TextSettings(), [BIGRAMS])
        for part in (documents[:2], documents[2:], documents)
    )
    assert list_contents(first.concatenate(second)) == list_contents(expected)


def test_duplicates_ignore_case_punctuation_and_spacing():
    texts = ["Oil rose.", "rose oil", " oil  ROSE", "oil rose", "👍", "👎"]
    documents = [Document(str(row), text, ("b",) if row == 3 else ("a",)) for row, text in enumerate(texts)]
    dataset = build_dataset(documents, "mine", TextSettings())
    assert dataset.duplicate_groups.tolist() == [0, 1, 0, 0, 4, 5]
    assert (dataset.duplicate_count, dataset.conflicting_duplicate_count) == (2, 1)


def test_suspicious_input_is_noted():
    documents = [Document("a", "", ("Oil",), counts={"1": 1}), Document("a", "", ("oil",), counts={"2": 1})]
    notes = " ".join(build_dataset(documents, "mine", TextSettings(stem=False)).notes)
    for expected in ("ids of more than one document", "'Oil' and 'oil'", "tokenised: stem"):
        assert expected in notes


def test_fingerprint_depends_on_ids_counts_and_topics():
    def compute_fingerprint(last_document, name="mine"):
        return build_dataset([*DOCUMENTS[:2], last_document], name, TextSettings()).fingerprint

    assert compute_fingerprint(DOCUMENTS[2]) == compute_fingerprint(Document("c", "Banks!"), "other")
    variants = [
        DOCUMENTS[2],
        Document("d", "bank"),
        Document("c", "bank bank"),
        Document("c", "bank", ("x",)),
    ]
    assert len(set(map(compute_fingerprint, variants))) == 4


def test_cached_dataset_has_the_same_contents_and_notes(table_path, monkeypatch):
    cold, warm = RecordingProgress(), RecordingProgress()
    first = load_corpus(table_path, cold, features=[BIGRAMS])
    monkeypatch.delattr(loading, "read_documents")
    second = load_corpus(table_path, warm, features=[BIGRAMS])
    assert (list_contents(second), second.fingerprint) == (list_contents(first), first.fingerprint)
    assert cold.notes == warm.notes == list(first.notes) != []


def test_cache_key_includes_the_settings(table_path):
    assert load_corpus(table_path).terms == ["bank", "oil"]
    assert load_corpus(table_path, text=TextSettings(stem=False)).terms == ["banks", "oil"]
    assert load_corpus(table_path, text=TextSettings(stop_words=("oil",))).terms == ["bank"]
    assert load_corpus(table_path, features=[BIGRAMS]).get_view(BIGRAMS.view_name).terms == ["oil bank"]
    assert len(load_corpus(table_path, first=1)) == 1


@pytest.mark.parametrize("max_hashed_count", [0, 100])
def test_changed_corpus_is_read_again(tmp_path, cache_directory, monkeypatch, max_hashed_count):
    monkeypatch.setattr(digest, "_MAX_HASHED_FILE_COUNT", max_hashed_count)
    directory = write_directory(tmp_path / "corpus", {"a/1": "oil", "b/2": "tax"})
    assert load_corpus(directory).terms == ["oil", "tax"]

    before = (directory / "a/1").stat()
    while (directory / "a/1").stat().st_ctime_ns == before.st_ctime_ns:  # until the file system's clock ticks
        os.utime(write_file(directory / "a/1", "tin"), ns=(before.st_atime_ns, before.st_mtime_ns))
    assert load_corpus(directory).terms == ["tax", "tin"]
    (directory / "b").rename(directory / "c")
    assert list(load_corpus(directory).topic_counts) == ["a", "c"]
    (directory / "c/2").unlink()
    assert load_corpus(directory).terms == ["tin"]


def test_file_that_changes_during_reading_is_not_cached(table_path, cache_directory):
    class RewritingProgress(Progress):
        def note(self, message):
            if "no terms" in message:
                write_file(table_path, "text\ntin\n")

    assert load_corpus(table_path, RewritingProgress()).terms == ["bank", "oil"]
    assert not cache_directory.exists()


def test_corrupt_cache_file_is_replaced(table_path, cache_directory):
    expected = list_contents(load_corpus(table_path))
    (cache_path,) = cache_directory.rglob("*.npz")
    content = cache_path.read_bytes()
    for corrupt_content in (b"", content[:-40], content.replace(b"bank", b"tank")):
        cache_path.write_bytes(corrupt_content)
        assert list_contents(load_corpus(table_path)) == expected


def test_unwritable_cache_gives_a_note(table_path, cache_directory):
    progress = RecordingProgress()
    write_file(cache_directory, "a file in place of the directory")
    assert len(load_corpus(table_path, progress)) == 2
    assert "not cached" in progress.notes[-1]


def test_cache_size_is_bounded(table_path, cache_directory, monkeypatch):
    monkeypatch.setattr(cache, "MAX_CACHED_DATASETS", 2)
    for first in range(1, 5):
        load_corpus(table_path, first=first)
    assert len(list(cache_directory.rglob("*.npz"))) == 2


def test_generated_xml_stories_match_a_plain_loop(capsys, monkeypatch):
    monkeypatch.setattr(ingestion, "VOCABULARY_SIZE", 5_000)
    ingestion.measure_ingestion(story_count=60)
    assert "agree" in capsys.readouterr().out


def test_rcv1_sample_has_the_expected_counts(find_data):
    dataset = load_corpus(find_data("rcv1-sample"), within="ECAT", first=23360)
    assert (dataset.name, dataset.counts.shape) == ("rcv1-sample", (4037, 12711))
    expected = dict(E11=303, E12=962, E13=196, E14=76, E21=1584, E31=86, E41=565, E51=697, E71=138)  # noqa: C408
    assert expected.items() <= dataset.topic_counts.items()
