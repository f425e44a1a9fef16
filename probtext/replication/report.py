"""The report that `run` and `report` write: that of any run, plus the paper's material in a replication."""

from collections.abc import Iterator
from functools import cached_property

from probtext.experiment.results import Results
from probtext.metrics.significance import ALPHA
from probtext.progress import SILENT, Progress
from probtext.replication.claims import evaluate_claims
from probtext.replication.figures import PLOT_FACTORIES
from probtext.replication.scope import Replication, detect_replication
from probtext.replication.tables import add_published_counts, add_published_scores
from probtext.report.blocks import Heading, Paragraph, Section, Table, TextBlock
from probtext.report.markdown import format_markdown
from probtext.report.outputs import Output, create_text_output
from probtext.report.report import FILE_PATTERNS, Report, create_section
from probtext.report.summary import Summary
from probtext.report.topics import MAX_TOPIC_COLUMNS

REPORT_PATTERNS = (*FILE_PATTERNS, "claims.md", *(f"{name}.p[nd][gf]" for name in PLOT_FACTORIES))

_CLAIMS_TITLE_PREFIX = "The paper's claims on "


class ReplicationReport(Report):
    """The replication is the run's first corpus that qualifies. Without one, this is a plain `Report`."""

    format_1_plots = (*Report.format_1_plots, *PLOT_FACTORIES)

    def __init__(self, results: Results) -> None:
        super().__init__(results)
        self.replication = next(filter(None, map(detect_replication, self.summaries)), None)
        self.verdicts = evaluate_claims(self.replication) if self.replication else []
        # Format 1 wrote the paper's files for every run. They stay, because they cannot be written again.
        self._manages_paper_files = bool(self.replication) or results.manifest.created_format > 1

    def create_f1_table(self, summary: Summary) -> Table:
        table, replication = super().create_f1_table(summary), self._get_replication(summary)
        return add_published_scores(table, replication) if replication else table

    def create_count_table(self, summary: Summary) -> Table:
        table, replication = super().create_count_table(summary), self._get_replication(summary)
        return add_published_counts(table, replication) if replication else table

    def list_terminal_blocks(self) -> list[TextBlock]:
        blocks = super().list_terminal_blocks()
        if not (replication := self.replication):
            return blocks
        if len(replication.summary.topics) <= MAX_TOPIC_COLUMNS:
            blocks.append(self.create_count_table(replication.summary))
        if any(verdict.evidence for _, verdict in self.verdicts):
            blocks.append(
                Heading(f"{_CLAIMS_TITLE_PREFIX}{replication.description}; claims.md has the reasons:")
            )
            for number, (claim, verdict) in enumerate(self.verdicts, start=1):
                blocks.append(Paragraph(f"{number}. {claim.statement}: {verdict.outcome}"))
        return blocks

    def list_result_sections(self) -> list[Section]:
        sections = super().list_result_sections()
        if not (replication := self.replication):
            return sections
        plots = [create_plot(replication, name) for name, create_plot in PLOT_FACTORIES.items()]
        claim_blocks = [
            Paragraph(f"{_CLAIMS_TITLE_PREFIX}{replication.description}.", "lead"),
            *self._claim_blocks,
        ]
        return [
            *sections,
            create_section("figures", "The paper's figures", plots),
            create_section("claims", "The paper's claims", claim_blocks),
        ]

    def list_plot_names(self) -> list[str]:
        return super().list_plot_names() + list(PLOT_FACTORIES) * self._manages_paper_files

    def iterate_text_outputs(self) -> Iterator[Output]:
        yield from super().iterate_text_outputs()
        if self._manages_paper_files:
            replication = self.replication
            title = _CLAIMS_TITLE_PREFIX + replication.description if replication else ""
            text = format_markdown(self._claim_blocks, title) if replication else None
            yield create_text_output("claims.md", text, f"# {_CLAIMS_TITLE_PREFIX}")

    def _get_replication(self, summary: Summary) -> Replication | None:
        return self.replication if self.replication and self.replication.summary is summary else None

    @cached_property
    def _claim_blocks(self) -> list[TextBlock]:
        assert self.replication
        preamble = (
            f"{self.replication.relation} A claim holds when each of its {1 - ALPHA:.0%} intervals is "
            "where the claim puts it, and does not hold when one of its widest intervals rules that out. "
            f"Intervals allow for the overlap of the {self.replication.summary.fold_description}. "
            "The best of several kernels is chosen in each fold by its inner F1, "
            "never by held-out scores."
        )
        blocks: list[TextBlock] = [Paragraph(preamble)]
        for number, (claim, verdict) in enumerate(self.verdicts, start=1):
            blocks += [
                Heading(f"{number}. {claim.statement}"),
                Paragraph(verdict.reason, status=verdict.outcome),
            ]
            if verdict.evidence:
                blocks += [Paragraph(f"Rule: {claim.rule}", "note"), verdict.evidence]
        return blocks


def write_report(results: Results, progress: Progress = SILENT) -> Report:
    """Write every table and figure into the run directory."""
    report = ReplicationReport(results)
    report.write_files(progress)
    return report
