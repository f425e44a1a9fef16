"""Embedding texts, with a cache keyed on the model and the text."""

import hashlib
import sqlite3
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from functools import cache
from itertools import batched
from typing import Protocol

import numpy as np

from probtext.arrays import Floats
from probtext.extras import import_extra
from probtext.features.dense import normalize_vectors
from probtext.files import get_cache_directory
from probtext.progress import SILENT, Progress

_TEXTS_PER_BATCH = 512


class Encoder(Protocol):
    @property
    def fingerprint(self) -> str: ...

    def encode(self, texts: Sequence[str]) -> Floats: ...


def load_encoder(name: str, device: str = "auto") -> Encoder:
    """`name` is a sentence-transformers model's name or directory."""
    return _create_encoder(name, device)


@cache
def _create_encoder(name: str, device: str) -> Encoder:
    module = import_extra("probtext.features.sentence_encoder", "embeddings", "`embeddings`")
    encoder: Encoder = module.SentenceEncoder(name, device)
    return encoder


def embed_texts(
    model_name: str, texts: Sequence[str], progress: Progress = SILENT, device: str = "auto"
) -> Floats:
    """A unit vector for each text. Each batch is cached as it finishes, so an interrupted call resumes."""
    encoder = load_encoder(model_name, device)
    vectors = _read_cached_vectors(encoder.fingerprint, texts)
    missing = [text for text in dict.fromkeys(texts) if text not in vectors]
    missing.sort(key=len, reverse=True)  # a batch is padded to its longest text
    if missing:
        with progress.task("Embedding", len(missing)) as advance:
            for batch in batched(missing, _TEXTS_PER_BATCH):
                encoded = dict(zip(batch, normalize_vectors(encoder.encode(batch)), strict=True))
                _write_cached_vectors(encoder.fingerprint, encoded)
                vectors |= encoded
                advance(len(batch))
    return np.array([vectors[text] for text in texts], np.float32)


def _read_cached_vectors(fingerprint: str, texts: Sequence[str]) -> dict[str, Floats]:
    vectors = {}
    with suppress(OSError, sqlite3.Error), closing(_connect_cache(fingerprint)) as connection:
        for text in texts:
            query = connection.execute("SELECT vector FROM vectors WHERE digest = ?", [_hash_text(text)])
            if row := query.fetchone():
                vectors[text] = np.frombuffer(row[0], np.float32)
    return vectors


def _write_cached_vectors(fingerprint: str, vectors: Mapping[str, Floats]) -> None:
    rows = [(_hash_text(text), vector.tobytes()) for text, vector in vectors.items()]
    with suppress(OSError, sqlite3.Error), closing(_connect_cache(fingerprint)) as connection, connection:
        connection.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", rows)


def _connect_cache(fingerprint: str) -> sqlite3.Connection:
    path = get_cache_directory() / "embeddings" / f"{fingerprint[:32]}.sqlite"
    path.parent.mkdir(parents=True, exist_ok=True)
    connection = sqlite3.connect(path)
    connection.execute("CREATE TABLE IF NOT EXISTS vectors (digest BLOB PRIMARY KEY, vector BLOB)")
    return connection


def _hash_text(text: str) -> bytes:
    return hashlib.sha256(text.encode(errors="surrogatepass")).digest()
