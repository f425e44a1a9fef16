"""Seeded, generated stories whose topics can be learnt, though not perfectly."""

import csv

import numpy as np

from probtext import features
from probtext.datasets import Document

TOPICS = {"common": 0.4, "middling": 0.2, "rare": 0.08}


def generate_stories(count, seed=0):
    """(text, topics) pairs."""
    random = np.random.default_rng(seed)
    stories = []
    for _ in range(count):
        topics = tuple(topic for topic, share in TOPICS.items() if random.random() < share)
        words = [f"w{rank}" for rank in random.zipf(1.3, random.integers(10, 50)) % 2000]
        for topic in TOPICS:
            words += [
                f"{topic}{n}" for n in random.integers(12, size=random.poisson(3 if topic in topics else 0.3))
            ]
        stories.append((" ".join(words), topics))
    return stories


def generate_single_label_stories(count, seed=0):
    """The same texts, each with its rarest topic or else "other"."""
    return [(text, topics[-1:] or ("other",)) for text, topics in generate_stories(count, seed)]


def write_stories(path, stories):
    with path.open("w", encoding="utf-8", newline="") as file:
        rows = [(text, ";".join(topics)) for text, topics in stories]
        csv.writer(file).writerows([("text", "labels"), *rows])
    return path


def build_dataset(stories, views=(), **text):
    """`views` has `FeatureSettings`, and `text` the keys of `TextSettings`."""
    documents = (Document(str(n), text, topics) for n, (text, topics) in enumerate(stories))
    return features.build_dataset(documents, "stories", features.TextSettings(**text), views)


def count_texts(texts):
    return build_dataset((text, ()) for text in texts).counts


def build_config(corpus, kernels=("k2",), **evaluation):
    return {"corpus": {"source": str(corpus)}, "kernels": list(kernels), "evaluation": evaluation}
