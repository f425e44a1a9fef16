"""probtext gram"""

__lazy_modules__ = ["probtext.api", "probtext.backends.devices", "probtext.experiment.gram_export"]

from pathlib import Path
from typing import Any

import click

from probtext.api import prepare_gram
from probtext.backends.devices import Resources
from probtext.cli.command import define_command
from probtext.cli.console import get_progress, print_result, print_table
from probtext.cli.corpus_options import add_corpus_options
from probtext.cli.kernel_options import add_kernel_options
from probtext.cli.resource_options import device_option, jobs_option, memory_option
from probtext.experiment.gram_export import check_gram_destination


@define_command(
    "gram",
    "probtext gram --kernel k2 --p 0.5",
    "probtext gram mine.csv --kernel k1 --weighting idf --out gram.npy",
    "probtext gram mine.csv --kernel pk --topic sport --out gram.txt",
)
@click.argument("source", metavar="[CORPUS]", required=False, type=click.Path(allow_dash=True))
@add_kernel_options
@click.option("--topic", help="In text output, label documents +1 with this topic and -1 without.")
@click.option(
    "--out", metavar="FILE", type=click.Path(dir_okay=False, path_type=Path),
    help="A .npy file, or else the text that svm-train -t 4 reads.",
)  # fmt: skip
@jobs_option
@memory_option
@device_option
@add_corpus_options
def gram(
    source: str | None,
    kernel_spec: Any,
    parameters: dict[str, Any],
    topic: str | None,
    out: Path | None,
    jobs: int | None,
    memory: int | None,
    device: str,
    corpus_values: dict[str, Any],
    text_values: dict[str, Any],
) -> None:
    """Write a kernel's Gram matrix, or print a summary of it. Rows are in corpus order."""
    progress = get_progress()
    if kernel_spec is None:
        raise click.UsageError("Missing option '--kernel'.")
    if source is None:
        progress.note("No corpus was given, so this is the demo corpus.")
    if out:
        check_gram_destination(out)
    resources = Resources(device, memory, jobs)
    source = "demo" if source is None else source
    exporter = prepare_gram(
        source, kernel_spec, parameters, corpus_values, text_values, topic, resources, progress
    )
    dataset = exporter.dataset
    title = f"{exporter.kernel.label} on {dataset.name}: {len(dataset):,} x {len(dataset):,}"
    if out:
        exporter.write_matrix(out)
        progress.note(f"Wrote {out}: {title}.")
        return
    summary = exporter.summarize_matrix()
    print_result(
        f"{title}\nlowest {summary.minimum:.6g}, mean {summary.mean:.6g}, highest {summary.maximum:.6g}\n"
    )
    rows = enumerate(zip(dataset.ids, summary.corner, strict=False), 1)
    print_table(
        ["", "id", *(str(index + 1) for index in range(len(summary.corner)))],
        [[str(number), name, *(f"{value:.4f}" for value in row)] for number, (name, row) in rows],
        left_columns=2,
    )
