"""Generated stories with the sample's vocabulary, lengths and topics. They are not real text."""

import gzip
from pathlib import Path

import numpy as np

from benchmarks.common import SAMPLE
from probtext.datasets import CorpusSettings
from probtext.features import TextSettings, load_dataset

# Each word comes from the story's template, from another story with the same topics, or from any story.
_SOURCE_SHARES = (0.5, 0.35, 0.15)


def write_stories(directory: Path, count: int, seed: int = 0) -> Path:
    """Write the stories as LYRL2004 files. Each takes its length and topics from one real story."""
    sample = load_dataset(CorpusSettings(source=str(SAMPLE)), TextSettings())
    words = np.repeat(sample.counts.indices, sample.counts.data.astype(int))
    lengths = sample.counts.sum(axis=1).astype(int)
    starts = np.cumsum(lengths) - lengths
    terms = np.array(sample.terms, object)
    rows_by_topics: dict[tuple[str, ...], list[int]] = {}
    for story, topics in enumerate(sample.topics):
        rows_by_topics.setdefault(topics, []).append(story)

    random = np.random.default_rng(seed)
    directory.mkdir(parents=True, exist_ok=True)
    with (
        gzip.open(directory / "tokens.dat.gz", "wt", compresslevel=1) as tokens,
        gzip.open(directory / "topics.qrels.gz", "wt", compresslevel=1) as qrels,
    ):
        for number, template in enumerate(random.integers(len(sample), size=count), 1):
            similar_rows = rows_by_topics[sample.topics[template]]
            sources = [
                template,
                similar_rows[random.integers(len(similar_rows))],
                random.integers(len(sample)),
            ]
            source = np.repeat(sources, random.multinomial(lengths[template], _SOURCE_SHARES))
            drawn = words[starts[source] + random.integers(lengths[source])]
            tokens.write(f".I {number}\n.W\n{' '.join(terms[drawn])}\n\n")
            qrels.writelines(f"{topic} {number} 1\n" for topic in sample.topics[template])
    return directory
