"""Building a dataset's views in one pass over its documents, or reading them from the cache."""

__lazy_modules__ = ["importlib.metadata", "probtext.features.embeddings"]

import hashlib
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import numpy as np

from probtext.datasets import (
    NAMED_SOURCES,
    CorpusSettings,
    Document,
    compute_corpus_digest,
    get_corpus_name,
    is_ordered_by_id,
    read_documents,
)
from probtext.datasets.cache import read_cached_dataset, write_cached_dataset
from probtext.datasets.dataset import Dataset, FeatureView
from probtext.errors import ProbtextError
from probtext.features.counting import TermCounter
from probtext.features.dense import read_vectors
from probtext.features.embeddings import embed_texts
from probtext.features.settings import FeatureSettings, TextSettings
from probtext.features.tokenizer import split_words
from probtext.progress import SILENT, Progress
from probtext.version import __version__

_SOURCE_PATTERNS = ("datasets/**/*.py", "features/*.py")
_LIBRARIES = ("chardet", "regex", "scipy")


def load_dataset(
    corpus: CorpusSettings,
    text: TextSettings,
    features: Sequence[FeatureSettings] = (),
    progress: Progress = SILENT,
    device: str = "auto",
) -> Dataset:
    """Read a corpus into the word view and those of `features`. `attach_vectors` adds views from files."""
    key = _compute_cache_key(corpus, text, features)
    if key and (dataset := read_cached_dataset(key)):
        for note in dataset.notes:
            progress.note(note)
        return dataset

    notes: list[str] = []
    documents = read_documents(corpus, progress, notes)
    dataset = build_dataset(documents, get_corpus_name(corpus), text, features, progress, device)
    dataset = replace(dataset, notes=(*notes, *dataset.notes))
    if is_ordered_by_id(corpus):  # folds follow the row order, which must not depend on the packaging
        dataset = dataset.select(np.argsort([int(name) for name in dataset.ids], kind="stable"))

    # Files that changed while they were read are not cached, unless the change was their download.
    final_key = _compute_cache_key(corpus, text, features)
    if final_key and (final_key == key or corpus.source in NAMED_SOURCES):
        try:
            write_cached_dataset(final_key, dataset)
        except ProbtextError as error:
            progress.note(f"The counts are not cached. {error}")
    return dataset


def build_dataset(
    documents: Iterable[Document],
    name: str,
    text: TextSettings,
    features: Sequence[FeatureSettings] = (),
    progress: Progress = SILENT,
    device: str = "auto",
) -> Dataset:
    """Texts are held only for embeddings. A tokenised corpus gets no view that needs raw text."""
    settings = {view.view_name: view for view in (FeatureSettings(), *features) if not view.vectors}
    counters = {name: TermCounter(text, view) for name, view in settings.items() if not view.is_dense}
    models = {name: view.embeddings for name, view in settings.items() if view.embeddings}
    ids, topics, texts, digests = [], [], [], bytearray()
    topic_sets: dict[tuple[str, ...], tuple[str, ...]] = {}  # documents share one tuple, to save memory
    is_tokenized = False
    for document in documents:
        if document.counts is not None and not is_tokenized:
            is_tokenized, models = True, {}
            counters = {name: counters[name] for name in counters if not settings[name].needs_raw_text}
        ids.append(document.id)
        topics.append(topic_sets.setdefault(document.topics, document.topics))
        digests += hash_document(document, text.tokenizer)
        for counter in counters.values():
            counter.add_document(document)
        if models:
            texts.append(document.text)
    if not ids:
        raise ProbtextError(f"{name} holds no documents.")

    views = {name: counters.pop(name).build_view() for name in list(counters)}
    views |= {
        name: FeatureView(embed_texts(model, texts, progress, device)) for name, model in models.items()
    }
    dataset = Dataset(name, ids, topics, views, np.frombuffer(digests, np.uint64), is_tokenized=is_tokenized)
    warnings = list(_collect_warnings(dataset))
    if is_tokenized and (
        unused := text.model_dump(exclude_defaults=True, exclude={"log_counts", "tokenizer"})
    ):
        warnings.append(f"text settings that do not apply, as it comes tokenised: {', '.join(unused)}.")
    dataset = replace(dataset, notes=tuple(f"{name}: {warning}" for warning in warnings))
    for note in dataset.notes:
        progress.note(note)
    return dataset


def attach_vectors(dataset: Dataset, features: Sequence[FeatureSettings]) -> Dataset:
    """Add the views of `features` that are .npy files."""
    paths = {view.view_name: Path(view.vectors).expanduser() for view in features if view.vectors}
    views = {name: FeatureView(read_vectors(path, len(dataset))) for name, path in paths.items()}
    return replace(dataset, views=dataset.views | views)


def hash_document(document: Document, tokenizer: int) -> bytes:
    """Eight bytes that ignore letter case, punctuation and spacing."""
    if document.counts is None:
        content = " ".join(split_words(document.text, tokenizer)) or document.text.strip()
    else:
        counts = np.fromiter(map(document.counts.__getitem__, terms := sorted(document.counts)), np.float32)
        content = " ".join(terms) + counts.tobytes().hex()
    return hashlib.blake2b(content.encode(errors="surrogatepass"), digest_size=8).digest()


def _collect_warnings(dataset: Dataset) -> Iterator[str]:
    if count := dataset.empty_document_count:
        first = dataset.ids[np.diff(dataset.counts.indptr).argmin()]
        yield f"documents with no terms, kept as zeros: {count:,} (the first is {first})."
    if repeated := [name for name, count in Counter(dataset.ids).items() if count > 1]:
        yield f"ids of more than one document, all kept: {len(repeated):,} (the first is {repeated[0]})."
    spellings: dict[str, str] = {}
    for topic in dataset.topic_counts:
        folded = unicodedata.normalize("NFKC", topic).casefold().rstrip(".")
        if (other := spellings.setdefault(folded, topic)) != topic:
            yield f"labels spelt alike, such as {other!r} and {topic!r}, are kept as different topics."
            break


def _compute_cache_key(
    corpus: CorpusSettings, text: TextSettings, features: Sequence[FeatureSettings]
) -> str | None:
    """A digest of the files, the settings and the code. Embeddings have their own cache."""
    if any(view.embeddings for view in features) or (corpus_digest := compute_corpus_digest(corpus)) is None:
        return None
    versions = [__version__, unicodedata.unidata_version, *map(version, _LIBRARIES)]
    view_names = sorted({view.view_name for view in (FeatureSettings(), *features) if not view.vectors})
    settings = [get_corpus_name(corpus), corpus.model_dump(exclude={"source"}), text.model_dump(), view_names]
    digest = hashlib.sha256(ascii([corpus_digest, settings, versions]).encode())
    for pattern in _SOURCE_PATTERNS:
        for module in sorted(Path(__file__).parent.parent.glob(pattern)):
            digest.update(module.read_bytes())
    return digest.hexdigest()
