"""probtext train"""

__lazy_modules__ = [
    "probtext.backends.devices",
    "probtext.datasets",
    "probtext.datasets.storage",
    "probtext.features",
    "probtext.kernels",
    "probtext.tagger.label_errors",
    "probtext.tagger.model_file",
    "probtext.tagger.selection",
    "probtext.tagger.settings",
    "probtext.tagger.training",
]

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from probtext.backends.devices import Resources
from probtext.cli.command import define_command
from probtext.cli.console import get_progress, print_result, print_table, print_wrapped
from probtext.cli.corpus_options import add_corpus_options
from probtext.cli.kernel_options import add_kernel_options
from probtext.cli.resource_options import device_option, jobs_option, memory_option
from probtext.datasets import CorpusSettings, read_documents
from probtext.datasets.storage import is_pipe
from probtext.errors import ProbtextError
from probtext.features import load_dataset
from probtext.kernels import create_kernel
from probtext.tagger.label_errors import check_label_errors_destination, rank_label_errors, write_label_errors
from probtext.tagger.model_file import check_model_destination, check_savable, save_model
from probtext.tagger.selection import list_training_views
from probtext.tagger.settings import TrainingSettings, create_text_settings
from probtext.tagger.training import TrainingResult, check_trainable, train_model

_DECISION_RULES = {
    "exactly one": "exactly one topic",
    "at least one": "at least one topic",
    "any number": "any number of topics, or none",
}


@define_command(
    "train",
    "probtext train mine.csv --out mine.model",
    "probtext train mine.csv --out mine.model --embeddings sentence-transformers/all-MiniLM-L6-v2",
    "probtext train mine.csv --out mine.model --kernel k2 --weighting idf --C 30",
)
@click.argument("source", metavar="CORPUS", type=click.Path(allow_dash=True))
@click.option(
    "--out", metavar="MODEL", required=True, type=click.Path(path_type=Path), help="The model file to write."
)
@click.option(
    "--embeddings", metavar="MODEL",
    help="Also use this sentence-transformers model, given by name or directory. Needs probtext[embeddings].",
)  # fmt: skip
@click.option(
    "--label-errors", metavar="FILE", type=click.Path(path_type=Path),
    help="Write a CSV of the documents whose labels disagree most with cross-validation.",
)  # fmt: skip
@add_kernel_options
@click.option(
    "-C", "--C", "c_grid", type=float, multiple=True,
    help="The SVM's C. Repeat it to choose among several.  [default: chosen by cross-validation]",
)  # fmt: skip
@click.option("--folds", type=int, help="Folds of the cross-validation.  [default: 5]")
@click.option("--seed", type=int, help="The seed that assigns documents to folds.  [default: 0]")
@jobs_option
@memory_option
@device_option
@add_corpus_options
def train(
    source: str,
    out: Path,
    label_errors: Path | None,
    kernel_spec: Any,
    parameters: dict[str, Any],
    c_grid: tuple[float, ...],
    jobs: int | None,
    memory: int | None,
    device: str,
    corpus_values: dict[str, Any],
    text_values: dict[str, Any],
    **setting_values: Any,
) -> None:
    """Learn a corpus's topics, and write a model for predict and evaluate.

    The kernel, C and each topic's threshold are chosen by cross-validation. Counts are log-scaled unless
    you give --no-log-counts.
    """
    if kernel_spec is None and parameters:
        raise ProbtextError(f"--{min(parameters)} is a kernel's parameter. Name the kernel with --kernel.")
    kernels = [] if kernel_spec is None else [create_kernel(kernel_spec, parameters)]
    check_savable(kernels)
    check_trainable(kernels)
    setting_values |= {"kernels": kernels or None, "C": list(c_grid) or None}
    settings = TrainingSettings.parse({k: value for k, value in setting_values.items() if value is not None})
    text, corpus = (
        create_text_settings(text_values),
        CorpusSettings.parse({"source": source, **corpus_values}),
    )
    check_model_destination(out)
    if label_errors:
        if label_errors.resolve() in (out.resolve(), Path(source).resolve()):
            raise ProbtextError("--label-errors must name a file other than the model and the corpus.")
        check_label_errors_destination(label_errors)

    progress = get_progress()
    dataset = load_dataset(corpus, text, list_training_views(settings), progress, device)
    result = train_model(dataset, text, settings, Resources(device, memory, jobs), progress)
    save_model(result.model, out, jobs)
    _print_summary(result)
    progress.note(f"Wrote {out}")
    if label_errors:
        errors = rank_label_errors(result.model, result.dataset, result.selection.out_of_fold_scores)
        documents = () if is_pipe(Path(source)) else read_documents(corpus)
        write_label_errors(label_errors, errors, result.model, result.dataset, documents)
        progress.note(f"Wrote {label_errors}: {len(errors):,} documents, the most suspect first.")


def _describe_adjustment(result: "TrainingResult") -> Iterator[str]:
    name_weight, competition_weight = result.selection.name_weight, result.selection.competition_weight
    if result.model.keyword_weights:
        yield "Each topic gives more weight to its keywords."
    if name_weight:
        yield f"Each topic's name is a support vector, with a coefficient of {name_weight:g}."
    if competition_weight:
        yield f"Thresholds rise by {competition_weight:g} times a document's best decision value."


def _print_summary(result: "TrainingResult") -> None:
    model, dataset = result.model, result.dataset
    print_wrapped(f"{dataset.name}: {len(dataset):,} documents, {len(model.topics):,} topics", "")
    rows = [
        [trial.label, f"{trial.C:g}", f"{table.micro_f1:.1f}", f"{table.macro_f1:.1f}"]
        for trial in result.selection.trials
        for table in [trial.score.confusion]
    ]
    print_table(["cross-validation", "best C", "micro-F1", "macro-F1"], rows)
    print_result()
    print_wrapped(
        f"Chose {model.kernel.label} with C = {model.C:g}. "
        f"Each document gets {_DECISION_RULES[model.topics_per_document]}.",
        *_describe_adjustment(result),
        f"Solver: {result.selection.method}.",
        f"On new documents like these, expect micro-F1 {model.expected_micro_f1:.1f} "
        f"and macro-F1 {model.expected_macro_f1:.1f}.",
    )
