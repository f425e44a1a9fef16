"""Datasets with sparse views, stored in the user's cache directory."""

import json
import os
from contextlib import suppress
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array

from probtext.datasets.dataset import Dataset, FeatureView
from probtext.files import get_cache_directory, open_atomically

MAX_CACHED_DATASETS = 24
_CSR_ARRAYS = ("data", "indices", "indptr")


def read_cached_dataset(key: str) -> Dataset | None:
    """None if it was never stored, or if the archive's checksums show damage."""
    try:
        with _get_path(key).open("rb") as file, np.lib.npyio.NpzFile(file) as arrays:
            name, ids, view_terms, topic_sets, notes, is_tokenized = json.loads(arrays["names"].tobytes())
            topic_sets = [tuple(topics) for topics in topic_sets]
            topics = [topic_sets[index] for index in arrays["topic_set"].tolist()]
            views = {}
            for index, (view_name, terms) in enumerate(view_terms.items()):
                parts = tuple(arrays[f"{part}{index}"] for part in _CSR_ARRAYS)
                views[view_name] = FeatureView(csr_array(parts, shape=(len(ids), len(terms))), terms)
            dataset = Dataset(name, ids, topics, views, arrays["text_digests"], tuple(notes), is_tokenized)
    except Exception:  # zipfile and NumPy raise many types, and counting again is always correct
        return None
    with suppress(OSError):
        os.utime(_get_path(key))  # eviction is by least recent use
    return dataset


def write_cached_dataset(key: str, dataset: Dataset) -> None:
    topic_sets = {topics: index for index, topics in enumerate(dict.fromkeys(dataset.topics))}
    view_terms = {name: view.terms for name, view in dataset.views.items()}
    names = json.dumps(
        [dataset.name, dataset.ids, view_terms, list(topic_sets), dataset.notes, dataset.is_tokenized]
    )
    matrices = {
        f"{part}{index}": getattr(view.matrix, part)
        for index, view in enumerate(dataset.views.values())
        for part in _CSR_ARRAYS
    }
    with open_atomically(_get_path(key)) as file:
        np.savez(
            file,
            names=np.frombuffer(names.encode(), np.uint8),
            topic_set=np.array([topic_sets[topics] for topics in dataset.topics]),
            text_digests=dataset.text_digests,
            **matrices,
        )
    with suppress(OSError):  # another process may be evicting too
        by_age = sorted(_get_path(key).parent.glob("*.npz"), key=lambda path: path.stat().st_mtime_ns)
        for path in by_age[:-MAX_CACHED_DATASETS]:
            path.unlink()


def _get_path(key: str) -> Path:
    return get_cache_directory() / "counts" / f"{key[:32]}.npz"
