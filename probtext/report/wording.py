"""Phrases that tables, figures and checks share."""

from collections.abc import Iterable

from probtext.experiment.manifest import CorpusRecord


def format_count(count: int, noun: str) -> str:
    plural = "corpora" if noun == "corpus" else f"{noun}s"
    return f"{count:,} {noun if count == 1 else plural}"


def format_names(names: Iterable[str], limit: int = 6) -> str:
    """The distinct names in order, truncated after `limit`."""
    distinct = list(dict.fromkeys(names))
    rest = f" and {len(distinct) - limit:,} more" if len(distinct) > limit else ""
    return ", ".join(distinct[:limit]) + rest


def format_cells(cells: Iterable[tuple[str, str]], limit: int = 6) -> str:
    """(kernel, topic) pairs, with the kernels that have the same topics grouped."""
    topics_by_kernel: dict[str, list[str]] = {}
    for kernel, topic in cells:
        topics_by_kernel.setdefault(kernel, []).append(topic)
    kernels_by_topics: dict[str, list[str]] = {}
    for kernel, topics in topics_by_kernel.items():
        kernels_by_topics.setdefault(format_names(topics, limit=9), []).append(kernel)
    groups = [f"{format_names(kernels, limit)} on {topics}" for topics, kernels in kernels_by_topics.items()]
    return "; ".join(groups[:limit] + ["and more"] * (len(groups) > limit))


def describe_corpus(corpus: CorpusRecord) -> str:
    if not corpus.test_documents:
        return f"{corpus.name} ({format_count(corpus.documents, 'document')})"
    training_count = corpus.documents - corpus.test_documents
    return f"{corpus.name} ({training_count:,} training and {corpus.test_documents:,} test documents)"
