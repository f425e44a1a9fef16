"""probtext evaluate"""

__lazy_modules__ = [
    "probtext.datasets",
    "probtext.metrics.confusion",
    "probtext.tagger.evaluation",
    "probtext.tagger.model_file",
    "probtext.tagger.prediction",
    "statistics",
]

import json
from pathlib import Path
from statistics import fmean
from typing import Any

import click

from probtext.cli.command import define_command
from probtext.cli.console import get_progress, print_result, print_table, print_wrapped
from probtext.cli.corpus_options import add_reading_options
from probtext.cli.model_options import add_model_arguments
from probtext.cli.resource_options import device_option, jobs_option
from probtext.datasets import CorpusSettings, get_corpus_name, read_documents
from probtext.metrics.confusion import ConfusionCounts
from probtext.tagger.evaluation import Evaluation, evaluate_batches
from probtext.tagger.model_file import load_model
from probtext.tagger.prediction import predict_batches

_METRICS = ("precision", "recall", "f1")
_CONFUSED_PAIR_COUNT = 10


@define_command(
    "evaluate", "probtext evaluate mine.model held-out.csv", "probtext evaluate mine.model test/ --json"
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object in place of the table.")
@add_model_arguments
@jobs_option
@device_option
@add_reading_options
def evaluate(
    model_path: Path,
    source: str,
    embeddings: str | None,
    as_json: bool,
    jobs: int | None,
    device: str,
    corpus_values: dict[str, Any],
) -> None:
    """Compare a model's topics with a corpus's labels: precision, recall, F1 and accuracy, in percent."""
    corpus, progress = CorpusSettings.parse({"source": source, **corpus_values}), get_progress()
    model = load_model(model_path, embeddings)
    batches = predict_batches(model, read_documents(corpus, progress), jobs, progress, device=device)
    evaluation = evaluate_batches(model, batches, get_corpus_name(corpus))
    (_print_json if as_json else _print_tables)(evaluation, get_corpus_name(corpus))


def _print_json(evaluation: "Evaluation", corpus_name: str) -> None:
    record: dict[str, object] = {
        "corpus": corpus_name,
        "documents": evaluation.documents,
        "micro_f1": evaluation.micro_f1,
        "macro_f1": evaluation.macro_f1,
        "precision_at_1": evaluation.precision_at_1,
        "topics": {
            topic: {"documents": counts.positive_count}
            | {name: getattr(counts, name) for name in (*_METRICS, "tp", "fp", "fn")}
            for topic, counts in evaluation.topics.items()
        },
        "unseen_labels": evaluation.unseen_labels,
    }
    if evaluation.confusion_matrix is not None:
        record |= {"accuracy": evaluation.accuracy, "confusion_matrix": evaluation.confusion_matrix.tolist()}
    print_result(json.dumps(record, indent=2))


def _print_tables(evaluation: "Evaluation", corpus_name: str) -> None:
    topic_counts = evaluation.topics.values()
    macro_averages = (fmean(getattr(counts, name) for counts in topic_counts) for name in _METRICS)
    print_wrapped(f"{corpus_name}: {evaluation.documents:,} documents", "")
    print_table(
        ["topic", "documents", "precision", "recall", "F1"],
        [
            *(_format_row(topic, counts) for topic, counts in evaluation.topics.items()),
            [],
            _format_row("micro average", evaluation.micro),
            ["macro average", "", *(f"{value:.1f}" for value in macro_averages)],
        ],
    )
    accuracy = "" if evaluation.accuracy is None else f"Accuracy {evaluation.accuracy:.1f}. "
    print_wrapped("", f"{accuracy}Precision at 1: {evaluation.precision_at_1:.1f}.")
    if pairs := evaluation.list_confused_pairs(_CONFUSED_PAIR_COUNT):
        print_wrapped("", "The most confused pairs:")
        rows = [[label, predicted, f"{count:,}"] for label, predicted, count in pairs]
        print_table(["label", "predicted", "documents"], rows, left_columns=2)
    if absent_count := sum(not counts.positive_count for counts in topic_counts):
        print_wrapped(
            "", f"Topics with no document here, which count as 0 in the macro average: {absent_count:,}."
        )
    if evaluation.unseen_labels:
        listing = ", ".join(f"{label} ({count:,})" for label, count in evaluation.unseen_labels.items())
        print_wrapped("", f"Labels that training never saw, which count in no F1: {listing}.")


def _format_row(name: str, counts: "ConfusionCounts") -> list[str]:
    return [name, f"{counts.positive_count:,}", *(f"{getattr(counts, metric):.1f}" for metric in _METRICS)]
