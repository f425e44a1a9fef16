"""probtext report"""

__lazy_modules__ = ["probtext.cli.results", "probtext.experiment.results", "probtext.replication.report"]

from pathlib import Path

import click

from probtext.cli.command import define_command
from probtext.cli.console import get_progress
from probtext.cli.results import print_report
from probtext.experiment.results import read_results
from probtext.replication.report import write_report


@define_command("report", "probtext report runs/table2")
@click.argument("directory", metavar="DIR", type=click.Path(path_type=Path))
def report(directory: Path) -> None:
    """Write a run's tables, figures and report.html into its directory.

    It needs only the directory, and reports the finished cells of an unfinished run.
    """
    print_report(write_report(read_results(directory), get_progress()))
