"""probtext check"""

__lazy_modules__ = ["probtext.replication.check", "probtext.replication.score_file"]

from pathlib import Path

import click

from probtext.cli.command import define_command
from probtext.cli.console import print_result, print_table, print_wrapped
from probtext.errors import ProbtextError
from probtext.replication.check import SLACK, check_against_paper, check_against_run
from probtext.replication.score_file import ScoreFile

DISAGREES = 1
_MAX_PRINTED_VIOLATIONS = 30


@define_command("check", "probtext check runs/table2", "probtext check runs/new --against runs/old")
@click.argument("directory", metavar="DIR", type=click.Path(path_type=Path))
@click.option(
    "--against",
    default="paper",
    show_default=True,
    metavar="paper|DIR|CSV",
    type=click.Path(),
    help="The paper's Table 2, a run directory or a scores file.",
)
@click.option("--slack", type=float, help="F1 points that a run may differ from the paper by.  [default: 4]")
@click.option("--partial", is_flag=True, help="Compare what is there, even if folds are missing.")
def check(directory: Path, against: str, slack: float | None, partial: bool) -> None:
    """Check a run's scores against the paper or another run.

    Reads DIR/scores.csv. Exits with 0 if they agree, 1 if they do not, and 2 if they cannot be compared.
    """
    if against == "paper":
        result = check_against_paper(ScoreFile.read(directory), SLACK if slack is None else slack, partial)
    elif slack is None:
        result = check_against_run(ScoreFile.read(directory), ScoreFile.read(Path(against)), partial)
    else:
        raise ProbtextError("--slack applies only against the paper. Leave it out to compare two runs.")

    print_wrapped(*result.details, "")
    print_table(
        ["mean F1 (%)", "ours", "theirs", "difference"],
        [
            [m.kernel, f"{m.ours:.2f}", f"{m.theirs:.2f}", f"{m.difference:+z.2f}"]
            for m in result.kernel_means
        ],
    )
    print_wrapped("", *result.violations[:_MAX_PRINTED_VIOLATIONS])
    if len(result.violations) > _MAX_PRINTED_VIOLATIONS:
        print_result(f"and {len(result.violations) - _MAX_PRINTED_VIOLATIONS:,} more")
    print_result(f"{'Agrees' if result.agrees else 'Does not agree'}. Compared {result.coverage}.")
    if not result.agrees:
        click.get_current_context().exit(DISAGREES)
