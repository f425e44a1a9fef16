"""A run's report: the order of its sections, its terminal output and its files."""

__lazy_modules__ = ["probtext.report.canvas"]

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

from probtext.experiment.results import Results
from probtext.files import format_csv
from probtext.progress import SILENT, Progress
from probtext.report import latex, overview, parameters, topics
from probtext.report.blocks import Block, Paragraph, Plot, Section, Table, TextBlock
from probtext.report.canvas import render_plots
from probtext.report.confusion import CONFUSION_COLUMNS, ConfusionMatrix, compute_confusion_matrix
from probtext.report.markdown import format_markdown
from probtext.report.outputs import Output, create_image_output, create_text_output, save_outputs
from probtext.report.page import format_page
from probtext.report.ranking import RANK_COLUMNS, CorpusComparison
from probtext.report.summary import Summary, select_baseline
from probtext.report.wording import format_count

_CORPUS_PLOTS = ("confusion", "f1-by-parameter", "f1-by-c")  # numbered where the run has several corpora
_PAGE_TITLE_PREFIX = "Text kernels on "
_PAGE_SIGNATURE = rb"\A<!DOCTYPE html>.{0,500}default-src 'none'.{0,500}<title>" + _PAGE_TITLE_PREFIX.encode()
_MAX_PRINTED_CHOICE_ROWS = 20

FILE_PATTERNS = (
    *("report.html", "significance.csv", "ranks.csv", "confusion.csv"),
    *(f"{name}.{suffix}" for name in ("summary", "table2") for suffix in ("csv", "md", "tex")),
    *(
        f"{name}.p[nd][gf]"
        for name in ("summary", "learning-curves", "confusion", "confusion-[1-9]*", "f1-by-*")
    ),
)


class Report:
    """A subclass can extend the tables, the sections, the terminal output and the files."""

    format_1_plots: tuple[str, ...] = ("f1-by-parameter", "f1-by-c")

    def __init__(self, results: Results) -> None:
        self.results = results
        self.summaries_by_size = [
            [Summary(results.select(corpus.name, size)) for size in corpus.train_sizes]
            for corpus in results.manifest.corpora
        ]
        self.summaries = [summaries[-1] for summaries in self.summaries_by_size]  # at the largest train size
        self.corpus_comparisons = [
            CorpusComparison(self.summaries, results.kernels, select_baseline(results), metric)
            for metric in self.summaries[0].metrics
            if len(self.summaries) > 1
        ]
        self.written_paths: list[Path] = []

    def create_f1_table(self, summary: Summary) -> Table:
        return topics.create_f1_table(summary, parameters.describe_grid_edges(summary))

    def create_count_table(self, summary: Summary) -> Table:
        return topics.create_count_table(summary)

    def list_terminal_blocks(self) -> list[TextBlock]:
        """The answer first. Its length does not grow with the number of topics."""
        blocks: list[TextBlock | None] = [self._answer]
        if self.corpus_comparisons:
            comparison = self.corpus_comparisons[0]
            blocks += [comparison.create_score_table(), comparison.create_rank_table()]
            blocks += self._list_warnings()
        else:
            [summary] = self.summaries
            blocks += [self._overview_tables[0], *self._learning_tables]
            if len(summary.topics) <= topics.MAX_TOPIC_COLUMNS:
                blocks.append(self._f1_tables[0])
            else:
                blocks.append(Paragraph(topics.describe_lowest_topics(summary)))
                blocks.append(Paragraph(parameters.describe_grid_edges(summary)))
            tuning_table = parameters.create_tuning_table(summary)
            if tuning_table and len(tuning_table.rows) <= _MAX_PRINTED_CHOICE_ROWS:
                blocks.append(tuning_table)
        blocks += [Paragraph(topics.describe_duplicates(summary)) for summary in self.summaries]
        return _drop_empty(blocks)

    def list_sections(self) -> list[Section]:
        return [*self.list_result_sections(), *self._list_detail_sections()]

    def list_result_sections(self) -> list[Section]:
        kernel_order = (
            self.corpus_comparisons[0].kernels
            if self.corpus_comparisons
            else self.summaries[0].ranked_kernels
        )
        summary_blocks: list[Block | None] = [
            self._answer,
            *self._list_warnings(),
            overview.create_overview_plot(self.summaries, kernel_order),
            *self._overview_tables,
            Paragraph(self._describe_protocol(), "note"),
            *(Paragraph(topics.describe_duplicates(summary), "note") for summary in self.summaries),
        ]
        learning_plot = overview.create_learning_plot([s for s in self.summaries_by_size if len(s) > 1])
        confusion_blocks = [
            block
            for matrix in self._confusion_matrices
            for block in (
                matrix.create_plot(self._format_plot_name("confusion", matrix.summary)),
                matrix.create_error_table(),
            )
        ]
        return [
            create_section("summary", "Summary", summary_blocks),
            create_section("results", "F1 by topic", self._f1_tables),
            create_section("learning-curves", "Learning curves", [learning_plot, *self._learning_tables]),
            create_section("confusion", "Confusion matrix", confusion_blocks),
        ]

    def list_plot_names(self) -> list[str]:
        """Every figure that this directory can hold, so that obsolete ones are deleted."""
        numbered = [
            self._format_plot_name(name, summary) for name in _CORPUS_PLOTS for summary in self.summaries
        ]
        return list(dict.fromkeys(["summary", "learning-curves", *_CORPUS_PLOTS, *numbered]))

    def iterate_text_outputs(self) -> Iterator[Output]:
        yield from _create_table_outputs(
            "summary", self._overview_tables + self._learning_tables, overview.TITLE_PREFIX
        )
        yield from _create_table_outputs("table2", self._f1_tables, topics.F1_TITLE_PREFIX)
        all_sizes = [summary for summaries in self.summaries_by_size for summary in summaries]
        summary_rows = _collect_rows(overview.iterate_summary_rows, all_sizes)
        yield _create_csv_output("summary.csv", overview.SUMMARY_COLUMNS, summary_rows)
        width = len(topics.F1_COLUMNS) + (len(self.summaries) > 1)
        f1_rows = [(*topics.F1_COLUMNS, "corpus")] + [
            (*row, summary.corpus.name)
            for summary in self.summaries
            for row in topics.iterate_f1_rows(summary)
        ]
        f1_text = format_csv(row[:width] for row in f1_rows)
        yield create_text_output("table2.csv", f1_text, ",".join(topics.F1_COLUMNS))
        significance_rows = _collect_rows(topics.iterate_significance_rows, self.summaries)
        yield _create_csv_output("significance.csv", topics.SIGNIFICANCE_COLUMNS, significance_rows)
        rank_rows = _collect_rows(CorpusComparison.iterate_rows, self.corpus_comparisons)
        yield _create_csv_output("ranks.csv", RANK_COLUMNS, rank_rows)
        confusion_rows = _collect_rows(ConfusionMatrix.iterate_rows, self._confusion_matrices)
        yield _create_csv_output("confusion.csv", CONFUSION_COLUMNS, confusion_rows)

    def write_files(self, progress: Progress = SILENT) -> None:
        """Write into the run directory, and set `written_paths`."""
        sections = [section for section in self.list_sections() if section.blocks]
        images = render_plots(b for section in sections for b in section.blocks if isinstance(b, Plot))
        manifest = self.results.manifest
        outputs = list(self.iterate_text_outputs())
        for name in self.list_plot_names():
            is_format_1 = manifest.created_format == 1 and name in self.format_1_plots
            for suffix, content in zip(("png", "pdf"), images.get(name, (None, None)), strict=True):
                outputs.append(create_image_output(name, suffix, content, is_format_1))
        subject = format_count(len(self.summaries), "corpus") if self.corpus_comparisons else None
        title = _PAGE_TITLE_PREFIX + (subject or self.summaries[0].corpus_description)
        page = format_page(title, sections, {name: image.png for name, image in images.items()}, manifest)
        outputs.append(Output("report.html", page.encode(), _PAGE_SIGNATURE))
        self.written_paths, blocked_paths = save_outputs(self.results.folder, outputs)
        for path in blocked_paths:
            progress.note(
                f"{path} was not written by probtext, so it is unchanged. "
                "Rename it and repeat the command to get the report's file of that name."
            )

    @cached_property
    def _answer(self) -> Paragraph:
        if self.corpus_comparisons:
            return Paragraph(self.corpus_comparisons[0].describe_best_kernel(), "lead")
        return Paragraph(overview.describe_best_kernel(self.summaries[0]), "lead")

    @cached_property
    def _overview_tables(self) -> list[Table]:
        across_corpora = [
            table
            for comparison in self.corpus_comparisons
            for table in (comparison.create_score_table(), comparison.create_rank_table())
        ]
        return across_corpora + [overview.create_overview_table(summary) for summary in self.summaries]

    @cached_property
    def _learning_tables(self) -> list[Table]:
        return [overview.create_learning_table(group) for group in self.summaries_by_size if len(group) > 1]

    @cached_property
    def _f1_tables(self) -> list[Table]:
        return [topics.orient_table(self.create_f1_table(summary)) for summary in self.summaries]

    @cached_property
    def _confusion_matrices(self) -> list[ConfusionMatrix]:
        return list(filter(None, map(compute_confusion_matrix, self.summaries)))

    def _list_detail_sections(self) -> list[Section]:
        parameter_blocks: list[Block | None] = []
        corpus_blocks: list[Block] = []
        for summary in self.summaries:
            parameter_blocks += [
                parameters.create_tuning_table(summary),
                parameters.create_sweep_plot(summary, self._format_plot_name("f1-by-parameter", summary)),
                parameters.create_c_plot(summary, self._format_plot_name("f1-by-c", summary)),
                parameters.create_c_table(summary),
            ]
            corpus_blocks += [
                Paragraph(topics.describe_counts(summary.corpus)),
                *(Paragraph(note, "note") for note in summary.corpus.notes),
                self.create_count_table(summary),
            ]
        precision_tables = map(topics.create_precision_recall_table, self.summaries)
        return [
            create_section("parameters", "Parameters", parameter_blocks),
            create_section("precision", "Precision and recall", precision_tables),
            create_section("corpus", "Corpora" if self.corpus_comparisons else "Corpus", corpus_blocks),
        ]

    def _list_warnings(self) -> list[Paragraph]:
        return [
            Paragraph(f"{summary.corpus_description}: {overview.describe_missing_cells(summary)}", "warning")
            for summaries in self.summaries_by_size
            for summary in summaries
            if summary.missing
        ]

    def _describe_protocol(self) -> str:
        inner_folds = self.results.manifest.config["evaluation"]["inner_folds"]
        if self.summaries[0].has_shared_choices:
            selection = "C, any tuned parameters and the decision rule for all topics together"
        else:
            selection = "C and any tuned parameters for each topic, and a decision value above 0 is positive"
        return f"{inner_folds} inner folds of the training documents choose {selection}."

    def _format_plot_name(self, name: str, summary: Summary) -> str:
        return f"{name}-{self.summaries.index(summary) + 1}" if len(self.summaries) > 1 else name


def create_section(anchor: str, title: str, blocks: Iterable[Block | None]) -> Section:
    return Section(anchor, title, _drop_empty(blocks))


def _drop_empty[BlockType: Block](blocks: Iterable[BlockType | None]) -> list[BlockType]:
    return [block for block in blocks if block and not (isinstance(block, Paragraph) and not block.text)]


def _collect_rows[Source](
    iterate_rows: Callable[[Source], Iterable[Sequence[object]]], sources: Iterable[Source]
) -> list[Sequence[object]]:
    return [row for source in sources for row in iterate_rows(source)]


def _create_csv_output(name: str, columns: Sequence[str], rows: Sequence[Sequence[object]]) -> Output:
    return create_text_output(name, format_csv([columns, *rows]) if rows else None, ",".join(columns))


def _create_table_outputs(name: str, tables: Sequence[Table], title_prefix: str) -> Iterator[Output]:
    yield create_text_output(f"{name}.md", format_markdown(tables), f"**{title_prefix}")
    yield create_text_output(f"{name}.tex", latex.format_latex(tables, name), latex.PREAMBLE)
