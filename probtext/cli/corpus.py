"""probtext corpus"""

__lazy_modules__ = ["probtext.features", "probtext.replication"]

import json
from typing import Any

import click

from probtext import datasets
from probtext.cli.command import define_command
from probtext.cli.console import get_progress, print_result, print_table
from probtext.cli.corpus_options import add_corpus_options
from probtext.features import TextSettings, load_dataset
from probtext.replication import paper

_ROW_TITLES = {
    "documents": "documents",
    "empty_documents": "with no terms",
    "unlabelled_documents": "with no topic",
    "duplicates": "duplicates",
    "conflicting_duplicates": "with conflicting labels",
    "terms": "terms",
}


@define_command(
    "corpus",
    "probtext corpus demo",
    "probtext corpus news.csv --no-header --label-column 1 --text-column 2 --text-column 3",
    "probtext corpus rcv1.tar.xz --within ECAT --first 23360",
)
@click.argument("source", metavar="CORPUS", type=click.Path(allow_dash=True))
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object instead of the tables.")
@add_corpus_options
def corpus(source: str, as_json: bool, corpus_values: dict[str, Any], text_values: dict[str, Any]) -> None:
    """Count a corpus's documents, duplicates, terms and topics, and report what was skipped.

    CORPUS is a file, a directory, - for standard input, or one of rcv1, reuters21578 and demo.
    """
    settings = datasets.CorpusSettings.parse({"source": source, **corpus_values})
    dataset = load_dataset(settings, TextSettings.parse(text_values), progress=get_progress())
    counts = {
        "documents": len(dataset),
        "empty_documents": dataset.empty_document_count,
        "unlabelled_documents": dataset.topics.count(()),
        "duplicates": dataset.duplicate_count,
        "conflicting_duplicates": dataset.conflicting_duplicate_count,
        "terms": len(dataset.terms),
    }
    if as_json:
        print_result(json.dumps({"corpus": dataset.name, **counts, "topics": dataset.topic_counts}, indent=2))
        return
    rows = [(_ROW_TITLES[key], f"{count:,}") for key, count in counts.items()]
    print_table(["corpus", dataset.name], [*rows, ("topics", f"{len(dataset.topic_counts):,}")])
    if dataset.topic_counts:
        print_result()
        _print_topics(dataset.topic_counts, len(dataset))


def _print_topics(counts: dict[str, int], document_count: int) -> None:
    """Every topic, and then the topics of the paper's Table 1 beside its figures."""
    rows = [(topic, *_format_share(count, document_count)) for topic, count in counts.items()]
    print_table(["topic", "documents", "share"], rows)
    if counts.keys() & paper.TOPIC_COUNTS.keys():
        paper_rows = [
            (
                topic,
                paper.TOPIC_NAMES[topic],
                *_format_share(counts.get(topic, 0), document_count),
                *_format_share(paper_count, paper.STORY_COUNT),
            )
            for topic, paper_count in paper.TOPIC_COUNTS.items()
        ]
        print_result()
        print_table(["Table 1", "name", "documents", "share", "paper", "share"], paper_rows, left_columns=2)


def _format_share(count: int, total: int) -> tuple[str, str]:
    return f"{count:,}", f"{count / total:.1%}"
