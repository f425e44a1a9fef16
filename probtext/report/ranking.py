"""The comparison of kernels across several corpora."""

from collections.abc import Iterator, Sequence

from probtext.metrics.ranks import compare_with_baseline, rank_methods
from probtext.metrics.significance import ALPHA
from probtext.report.blocks import MISSING, Entry, Row, Table
from probtext.report.overview import TITLE_PREFIX, create_metric_entry, describe_corpora, format_p_value
from probtext.report.summary import Metric, Summary
from probtext.report.wording import format_count, format_names

RANK_COLUMNS = (
    *("metric", "kernel", "corpora", "mean_rank", "friedman_p"),
    *("baseline", "wins", "ties", "losses", "p", "p_holm"),
)


class CorpusComparison:
    """One metric of every kernel on every corpus. An unfinished kernel counts as skipped there."""

    def __init__(
        self, summaries: Sequence[Summary], kernels: list[str], baseline: str, metric: Metric
    ) -> None:
        self._summaries, self._baseline, self._metric = summaries, baseline, metric
        scores = {
            kernel: {s.corpus.name: s.means[kernel, metric] for s in summaries if (kernel, metric) in s.means}
            for kernel in kernels
        }
        scores = {kernel: by_corpus for kernel, by_corpus in scores.items() if by_corpus}
        self.rankings = rank_methods(scores)
        self.tests = compare_with_baseline(scores, baseline)
        mean_ranks = self.rankings[0].mean_ranks if self.rankings else {}
        self.kernels = sorted(kernels, key=lambda kernel: mean_ranks.get(kernel, len(kernels) + 1))

    def describe_best_kernel(self) -> str:
        if not self.rankings:
            return "Ranks need two kernels that have finished on two corpora."
        ranking = self.rankings[0]
        best_rank = min(ranking.mean_ranks.values())
        best = [kernel for kernel, rank in ranking.mean_ranks.items() if rank == best_rank]
        sentence = (
            f"{format_names(best, 3)} {'share' if best[1:] else 'has'} the best mean rank in "
            f"{self._metric.value} over {format_count(len(ranking.corpora), 'corpus')}, "
            f"{best_rank:.2f} of {len(ranking.mean_ranks)}."
        )
        if not self.tests:
            return sentence
        different = format_names(kernel for kernel, test in self.tests.items() if test.is_significant)
        if different:
            return f"{sentence} Significantly different from {self._baseline} across corpora: {different}."
        return f"{sentence} Across corpora, no kernel differs significantly from {self._baseline}."

    def create_score_table(self) -> Table:
        rows = [
            Row(
                kernel,
                [create_metric_entry(s, kernel, self._metric, has_interval=False) for s in self._summaries],
            )
            for kernel in self.kernels
        ]
        entries = [entry for row in rows for entry in row.entries]
        baselines = format_names(summary.baseline for summary in self._summaries)
        notes = [
            "n/a: skipped on a corpus with no raw text, or unfinished." * (MISSING in entries),
            f"+ and - mark results significantly above and below the baseline ({baselines}) on that corpus."
            * any(entry.mark for entry in entries),
        ]
        title = f"{TITLE_PREFIX}{self._metric.value} (%) on {describe_corpora(self._summaries)}"
        columns = [summary.corpus.name for summary in self._summaries]
        return Table(title, "kernel", columns, rows, list(filter(None, notes)))

    def create_rank_table(self) -> Table:
        columns = [f"rank on {len(ranking.corpora)}" for ranking in self.rankings]
        rows = [Row(kernel, self._list_rank_entries(kernel)) for kernel in self.kernels]
        title = f"Mean rank in {self._metric.value} across corpora, and tests against {self._baseline}"
        return Table(title, "kernel", [*columns, "W/T/L", "p", "Holm p"], rows, list(self._iterate_notes()))

    def _list_rank_entries(self, kernel: str) -> list[Entry]:
        entries = [
            Entry(f"{ranks[kernel]:.2f}", is_best=ranks[kernel] == min(ranks.values()))
            if kernel in ranks
            else MISSING
            for ranks in (ranking.mean_ranks for ranking in self.rankings)
        ]
        if not (test := self.tests.get(kernel)):
            return [*entries, Entry(), Entry(), Entry()]
        mark = ("+" if test.is_higher else "-") * test.is_significant
        return [
            *entries,
            Entry(f"{test.wins}/{test.ties}/{test.losses}"),
            Entry(format_p_value(test.p_value)),
            Entry(format_p_value(test.holm_p_value), mark=mark),
        ]

    def _iterate_notes(self) -> Iterator[str]:
        for ranking in self.rankings:
            test = (
                "" if ranking.p_value is None else f" Friedman's test: p = {format_p_value(ranking.p_value)}."
            )
            corpora = format_names(ranking.corpora, limit=12)
            yield f"rank on {len(ranking.corpora)}: the mean rank on {corpora}; 1 is best.{test}"
        yield (
            f"W/T/L: wins, ties and losses against {self._baseline} on the corpora that both have. "
            "p: Wilcoxon's signed-rank test on those corpora. "
            f"+ and - need both Friedman's p and the Holm p below {ALPHA}."
        )
        if self.tests and len(self.tests) * 2 * 0.5 ** len(self._summaries) >= ALPHA:
            yield (
                f"{len(self._summaries)} corpora are too few for any of "
                f"{format_count(len(self.tests), 'comparison')} to reach that level."
            )

    def iterate_rows(self) -> Iterator[tuple[object, ...]]:
        """For ranks.csv: a row for each ranking and kernel."""
        for ranking in self.rankings:
            friedman_p = "" if ranking.p_value is None else format_p_value(ranking.p_value)
            for kernel, rank in ranking.mean_ranks.items():
                test_cells: tuple[object, ...] = ("",) * 6
                if test := self.tests.get(kernel):
                    p_values = map(format_p_value, (test.p_value, test.holm_p_value))
                    test_cells = self._baseline, test.wins, test.ties, test.losses, *p_values
                metric = self._metric.name.lower()
                yield metric, kernel, len(ranking.corpora), f"{rank:.3f}", friedman_p, *test_cells
