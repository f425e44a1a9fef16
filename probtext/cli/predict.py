"""probtext predict"""

__lazy_modules__ = [
    "probtext.datasets",
    "probtext.datasets.storage",
    "probtext.tagger.explanation",
    "probtext.tagger.model_file",
    "probtext.tagger.prediction",
]

import json
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import click

from probtext.cli.command import define_command
from probtext.cli.console import get_progress, print_result
from probtext.cli.corpus_options import add_reading_options
from probtext.cli.model_options import add_model_arguments
from probtext.cli.resource_options import device_option, jobs_option
from probtext.datasets import CorpusSettings, read_documents
from probtext.datasets.storage import is_pipe
from probtext.files import escape_control_characters, format_csv
from probtext.progress import Progress
from probtext.tagger.explanation import Explanation, explain_batch
from probtext.tagger.model_file import load_model
from probtext.tagger.prediction import Batch, TopicFilter, predict_batches

_DECIMALS = 6
_MAX_ID_WIDTH = 40


class _Output(NamedTuple):
    """One batch to print."""

    batch: "Batch"
    explanations: "list[list[Explanation]] | None"
    has_probabilities: bool
    has_header: bool


class _NotesOnly(Progress):
    """Shows no progress bar, which would be drawn over the results."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress

    def note(self, message: str) -> None:
        self._progress.note(message)


@define_command(
    "predict",
    "probtext predict mine.model new.csv --format csv > tagged.csv",
    "probtext predict mine.model new.csv --top-k 3 --min-probability 0.1",
    'echo "Wheat exports rose" | probtext predict mine.model - --explain',
)
@click.option(
    "--format", "output_format", type=click.Choice(["table", "csv", "jsonl"]), default="table",
    show_default=True, help="csv and jsonl hold every topic's score.",
)  # fmt: skip
@click.option("--top-k", metavar="K", type=click.IntRange(min=1), help="Give the K best topics.")
@click.option(
    "--min-probability", metavar="P", type=click.FloatRange(0, 1),
    help="Give the topics whose probability is at least P.",
)  # fmt: skip
@click.option(
    "--probabilities", is_flag=True,
    help="Show probabilities in table and csv. --top-k and --min-probability imply it.",
)  # fmt: skip
@click.option(
    "--explain", is_flag=True,
    help="Show the training documents that weigh most, and the words shared with each.",
)  # fmt: skip
@add_model_arguments
@jobs_option
@device_option
@add_reading_options
def predict(
    model_path: Path,
    source: str,
    embeddings: str | None,
    output_format: str,
    top_k: int | None,
    min_probability: float | None,
    probabilities: bool,
    explain: bool,
    jobs: int | None,
    device: str,
    corpus_values: dict[str, Any],
) -> None:
    """Tag documents with a model's topics.

    CORPUS is a file, a directory, or - for standard input, which holds one document per line unless
    --input-format says otherwise.
    """
    corpus = CorpusSettings.parse({"source": source, **corpus_values})
    topic_filter = TopicFilter.parse({"top_k": top_k, "min_probability": min_probability})
    model = load_model(model_path, embeddings)
    if probabilities:
        model.get_calibration()
    is_requested = probabilities or output_format == "jsonl" or topic_filter != TopicFilter()
    progress = _NotesOnly(get_progress()) if sys.stdout.isatty() else get_progress()
    batches = predict_batches(
        model,
        read_documents(corpus, progress),
        jobs,
        progress,
        device=device,
        topic_filter=topic_filter,
        for_explanations=explain,
        is_pipe=is_pipe(Path(source)),
    )
    for index, batch in enumerate(batches):
        explanations = explain_batch(batch) if explain else None
        output = _Output(batch, explanations, is_requested and model.calibration is not None, index == 0)
        print_result("\n".join(_FORMATTERS[output_format](output)))


def _format_table(output: _Output) -> Iterator[str]:
    batch = output.batch
    ids = [escape_control_characters(document.id) for document in batch.documents]
    width = min(max(map(len, ["id", *ids])), _MAX_ID_WIDTH)
    title, values, spec = (
        ("probabilities", batch.probabilities, ".3f")
        if output.has_probabilities
        else ("scores", batch.scores, "+.2f")
    )
    if output.has_header:
        yield f"{'id':{width}}  topics ({title})"
    for row, (name, columns) in enumerate(zip(ids, batch.topic_columns, strict=True)):
        topics = (f"{batch.model.topics[column]} ({values[row, column]:{spec}})" for column in columns)
        yield escape_control_characters(f"{name:{width}}  {', '.join(topics) or '(none)'}")
        if output.explanations:
            yield from (f"  {line}" for line in _format_explanations(output.explanations[row]))


def _format_csv(output: _Output) -> Iterator[str]:
    batch, numbers = output.batch, _round_numbers(output)
    rows: list[list[object]] = []
    if output.has_header:
        prefixes = ["score", "probability"][: len(numbers)]
        rows.append(["id", "topics", *(f"{prefix}:{t}" for prefix in prefixes for t in batch.model.topics)])
        rows[-1] += ["explanation"] if output.explanations else []
    for row, document in enumerate(batch.documents):
        rows.append([document.id, ";".join(batch.topics[row])])
        for matrix in numbers.values():
            rows[-1] += matrix[row].tolist()
        rows[-1] += ["\n".join(_format_explanations(output.explanations[row]))] if output.explanations else []
    yield format_csv(rows).removesuffix("\n")


def _format_jsonl(output: _Output) -> Iterator[str]:
    batch, numbers = output.batch, _round_numbers(output)
    for row, document in enumerate(batch.documents):
        record: dict[str, object] = {"id": document.id, "topics": batch.topics[row]}
        for key, matrix in numbers.items():
            record[key] = dict(zip(batch.model.topics, matrix[row].tolist(), strict=True))
        if output.explanations:
            record["explanation"] = output.explanations[row]
        yield json.dumps(record, default=vars)


_FORMATTERS: dict[str, Callable[[_Output], Iterator[str]]] = {
    "table": _format_table,
    "csv": _format_csv,
    "jsonl": _format_jsonl,
}


def _round_numbers(output: _Output) -> dict[str, Any]:
    numbers = {"scores": output.batch.scores.round(_DECIMALS)}
    if output.has_probabilities:
        numbers["probabilities"] = output.batch.probabilities.round(_DECIMALS)
    return numbers


def _format_explanations(explanations: Iterable["Explanation"]) -> Iterator[str]:
    for explanation in explanations:
        yield escape_control_characters(f"{explanation.topic} scores {explanation.score:+.2f}")
        for evidence in explanation.evidence:
            words = " ".join(evidence.words) or "(no informative word in common)"
            yield escape_control_characters(f"  {evidence.weight:+.2f} from {evidence.id}: {words}")
