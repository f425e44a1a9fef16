"""The tables that have an entry for each topic, and the description of a corpus."""

from collections.abc import Callable, Iterator
from statistics import fmean

from probtext.experiment.manifest import CorpusRecord
from probtext.experiment.scores import CellScores
from probtext.report.blocks import MISSING, Entry, Row, Table
from probtext.report.overview import describe_marks, describe_missing_cells, format_comparison
from probtext.report.summary import Column, Metric, Summary
from probtext.report.wording import format_count

MAX_TOPIC_COLUMNS = 12  # more topics become rows
F1_TITLE_PREFIX = "F1 (%) on "
F1_COLUMNS = ("kernel", "topic", "f1", "sd")
SIGNIFICANCE_COLUMNS = (
    *("kernel", "topic", "baseline", "difference", "low", "high", "p", "p_holm", "corpus", "documents"),
)
_LOWEST_TOPIC_COUNT = 5


def create_f1_table(summary: Summary, grid_note: str) -> Table:
    """A row for each kernel, and a column for each topic and for their mean."""
    columns: list[Column] = [*summary.topics, Metric.MACRO_F1]
    means, deviations = summary.means, summary.deviations
    best = {c: f"{max(means.get((kernel, c), 0) for kernel in summary.kernels):.1f}" for c in columns}

    def create_entry(kernel: str, column: Column) -> Entry:
        if (kernel, column) not in means:
            return MISSING
        value = f"{means[kernel, column]:.1f}"
        return Entry(
            value,
            deviation=f"{deviations[kernel, column]:.1f}" if deviations and isinstance(column, str) else "",
            mark=summary.get_mark(kernel, column),
            is_best=len(summary.kernels) > 1 and value == best[column],
        )

    rows = [Row(kernel, [create_entry(kernel, column) for column in columns]) for kernel in summary.kernels]
    title = F1_TITLE_PREFIX + summary.corpus_description
    if summary.fold_count > 1:
        title += f": mean ± standard deviation over {summary.fold_description}"
    notes = [
        describe_missing_cells(summary),
        "macro: the mean over topics.",
        describe_marks(summary, ((kernel, column) for kernel in summary.kernels for column in columns)),
        grid_note,
    ]
    return Table(title, "kernel", [*summary.topics, "macro"], rows, list(filter(None, notes)))


def orient_table(table: Table) -> Table:
    """Transpose a table of kernels by topics that has many topics."""
    is_wide = len(table.columns) > max(MAX_TOPIC_COLUMNS + 1, len(table.rows))
    return table.transpose("topic") if is_wide and not any(row.is_nested for row in table.rows) else table


def create_cell_table(
    summary: Summary, title: str, create_entry: Callable[[CellScores], Entry], notes: list[str]
) -> Table:
    entries = {key: create_entry(cell) for key, cell in summary.cells.items()}
    rows = [Row(k, [entries.get((k, topic), MISSING) for topic in summary.topics]) for k in summary.kernels]
    return orient_table(Table(title, "kernel", summary.topics, rows, notes))


def create_precision_recall_table(summary: Summary) -> Table:
    def create_entry(cell: CellScores) -> Entry:
        precision = fmean([score.precision for score in cell.folds])
        recall = fmean([score.recall for score in cell.folds])
        return Entry(f"{precision:.1f} / {recall:.1f}")

    title = f"Precision / recall (%) on {summary.corpus_description}, over {summary.fold_description}"
    return create_cell_table(summary, title, create_entry, ["A fold with no true positive counts as 0."])


def describe_lowest_topics(summary: Summary) -> str:
    """What replaces the table of F1 in the terminal when there are many topics."""
    location = f"table2.md has the F1 of all {len(summary.topics):,} topics."
    if not summary.ranked_kernels:
        return location
    best = summary.ranked_kernels[0]
    lowest = sorted(summary.topics, key=lambda topic: summary.means[best, topic])[:_LOWEST_TOPIC_COUNT]
    scores = ", ".join(f"{topic} {summary.means[best, topic]:.1f}" for topic in lowest)
    return f"{location} The lowest for {best}: {scores}."


def create_count_table(summary: Summary) -> Table:
    counts, total = summary.corpus.topic_counts, summary.corpus.documents
    rows = [Row(topic, create_count_entries(count, total)) for topic, count in counts.items()]
    return Table(f"Topics of {summary.corpus_description}", "topic", ["documents", "share"], rows)


def create_count_entries(count: int, total: int) -> list[Entry]:
    return [Entry(f"{count:,}"), Entry(f"{count / total:.1%}")]


def describe_counts(corpus: CorpusRecord) -> str:
    counts = {"document": corpus.documents, "term": corpus.terms, "empty document": corpus.empty_documents}
    duplicates = {} if corpus.duplicates is None else {"duplicate": corpus.duplicates}
    text = ", ".join(format_count(count, noun) for noun, count in (counts | duplicates).items())
    if corpus.test_documents:
        text += f", {format_count(corpus.test_overlap, 'test document')} also in training"
    return f"{corpus.name}: {text}."


def describe_duplicates(summary: Summary) -> str:
    """How repeated texts affect the scores; empty if no held-out document repeats another."""
    corpus = summary.corpus
    if corpus.test_overlap:
        share = corpus.test_overlap / corpus.test_documents
        return (
            f"{corpus.name}: {corpus.test_overlap:,} of {corpus.test_documents:,} test documents "
            f"({share:.1%}) repeat a training document, which can raise the scores."
        )
    if corpus.test_documents or not corpus.duplicates:
        return ""
    effect = (
        "Copies stay in one fold."
        if summary.has_shared_choices
        else "This protocol lets copies cross folds, which can raise the scores."
    )
    return f"{corpus.name}: {corpus.duplicates:,} of {corpus.documents:,} documents are duplicates. {effect}"


def iterate_f1_rows(summary: Summary) -> Iterator[tuple[object, ...]]:
    for key in summary.cells:
        yield (
            *key,
            f"{summary.means[key]:.1f}",
            f"{summary.deviations[key]:.1f}" if summary.deviations else "",
        )


def iterate_significance_rows(summary: Summary) -> Iterator[tuple[object, ...]]:
    """The test behind each mark in the table of F1. The macro mean's topic is empty."""
    for kernel, column in summary.comparisons:
        if column is not Metric.MICRO_F1:
            topic = column if isinstance(column, str) else ""
            comparison = format_comparison(summary, (kernel, column))
            yield kernel, topic, *comparison, summary.corpus.name, summary.corpus.documents
