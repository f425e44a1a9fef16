"""probtext run"""

__lazy_modules__ = [
    "probtext.api",
    "probtext.backends.devices",
    "probtext.cli.results",
    "probtext.experiment.runner",
    "probtext.experiment.yaml_parser",
    "probtext.resources",
]

from pathlib import Path
from typing import Any

import click

from probtext.api import complete_run, prepare_run
from probtext.backends.devices import Resources
from probtext.cli.command import define_command
from probtext.cli.console import get_progress, print_table
from probtext.cli.corpus_options import add_corpus_options
from probtext.cli.resource_options import device_option, jobs_option, memory_option
from probtext.cli.results import print_report
from probtext.errors import ProbtextError
from probtext.experiment.runner import Experiment
from probtext.experiment.yaml_parser import parse_yaml
from probtext.resources import format_size


@define_command(
    "run",
    "probtext run demo",
    "probtext run demo --corpus mine.csv --test held-out.csv",
    "probtext run table2 --corpus rcv1.tar.xz --set evaluation.seed=1",
)
@click.argument("config", type=click.Path())
@click.option("--corpus", type=click.Path(allow_dash=True), help="The corpus, in place of the config's.")
@click.option(
    "--test", metavar="CORPUS", type=click.Path(), help="A test corpus, in place of the outer folds."
)
@click.option(
    "--out",
    metavar="DIR",
    type=click.Path(path_type=Path),
    help="The run directory.  [default: runs/CONFIG-CORPUS]",
)
@click.option("--set", "settings", metavar="KEY=VALUE", multiple=True, help="Change one value of the config.")
@jobs_option
@memory_option
@device_option
@click.option("--dry-run", is_flag=True, help="Check everything, show the fits and the memory, and stop.")
@click.option("--scheduler", metavar="ADDRESS", help="Do the work on this Dask cluster.")
@add_corpus_options
def run(
    config: str,
    corpus: str | None,
    test: str | None,
    out: Path | None,
    settings: tuple[str, ...],
    jobs: int | None,
    memory: int | None,
    device: str,
    dry_run: bool,
    scheduler: str | None,
    corpus_values: dict[str, Any],
    text_values: dict[str, Any],
) -> None:
    """Compare kernels by nested cross-validation, and write a report.

    CONFIG is a YAML file, or one of demo, table2, paper and full-year. An interrupted run resumes.
    """
    overrides = _parse_overrides(settings)
    overrides |= {f"corpus.{key}": value for key, value in corpus_values.items()}
    overrides |= {f"text.{key}": value for key, value in text_values.items()}
    resources = Resources(device, memory, jobs)
    experiment = prepare_run(config, corpus, test, out, overrides, resources, scheduler, get_progress())
    if dry_run:
        _print_plan(experiment)
        return
    print_report(complete_run(experiment))


def _parse_overrides(settings: tuple[str, ...]) -> dict[str, Any]:
    overrides: dict[str, Any] = {}
    for setting in settings:
        key, separator, text = (part.strip() for part in setting.partition("="))
        if not separator:
            raise ProbtextError(f"--set {setting} needs a value, as in --set evaluation.seed=1.")
        value = parse_yaml(text, f"--set {key}")
        if overrides.setdefault(key, value) != value:
            raise ProbtextError(f"--set gives {key} two values. Keep one.")
    return overrides


def _print_plan(experiment: "Experiment") -> None:
    rows = [
        ("kernels", f"{len(experiment.config.kernels):,}"),
        ("protocol", experiment.config.evaluation.protocol),
        ("fits to do", f"{experiment.count_fits():,}"),
    ]
    for inputs in experiment.corpora:
        rows += [("corpus", inputs.dataset.name), ("  documents", f"{len(inputs.dataset):,}")]
        rows += [("  topics", f"{len(inputs.topics):,}")]
        if backend := experiment.backends.get(inputs.key):
            plan = backend.plan
            storage = "whole" if plan.holds_whole_matrix else f"a cache of {plan.row_capacity:,} rows"
            copies = f", up to {plan.matrix_count} at once" if plan.matrix_count > 1 else ""
            rows += [
                ("  device", f"{backend.name}, with {plan.jobs} threads"),
                ("  memory limit", format_size(plan.limit)),
                ("    Gram matrix", f"{format_size(plan.matrix_bytes)}, {storage}{copies}"),
                ("    program and solver", f"at most {format_size(plan.overhead_bytes)}"),
                ("    libsvm", f"what it needs of the remaining {format_size(plan.libsvm_bytes)}"),
            ]
    print_table(["run directory", str(experiment.directory)], rows, left_columns=2)
