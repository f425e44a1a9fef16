"""`probtext.gram` and `probtext.run`, and the steps of each that the command line uses too."""

__lazy_modules__ = [
    "probtext.experiment.results",
    "probtext.experiment.runner",
    "probtext.replication.report",
    "probtext.report.report",
]

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from probtext.arrays import Floats
from probtext.backends.devices import Resources, create_backend
from probtext.backends.memory import Workload
from probtext.datasets import CorpusSettings, Document, parse_label_column
from probtext.errors import ProbtextError
from probtext.experiment.gram_export import GramExporter
from probtext.experiment.results import Results
from probtext.experiment.runner import Experiment, load_run_config
from probtext.features import TextSettings, attach_vectors, build_dataset, load_dataset
from probtext.kernels import create_kernel
from probtext.kernels.fitted import Fitting, fit_kernel, list_feature_settings
from probtext.kernels.registry import KernelSpec
from probtext.progress import SILENT, Progress
from probtext.replication.report import REPORT_PATTERNS, write_report
from probtext.report.report import Report
from probtext.resources import format_size, parse_size

_IN_MEMORY_NAMES = {"source": "in-memory corpus", "test": "in-memory test corpus"}


def gram(
    documents: Iterable[str] | str | Path,
    kernel: KernelSpec = "k2",
    *,
    corpus: Mapping[str, Any] | None = None,
    text: Mapping[str, Any] | None = None,
    topic: str | None = None,
    jobs: int | None = None,
    device: str = "auto",
    **parameters: Any,
) -> Floats:
    """The float32 Gram matrix of some texts, or of a corpus given by its path or name.

    `parameters` are the kernel's, as in `gram(texts, "k2", p=0.5, weighting="idf")`. `corpus` and `text` take
    the keys of a config's sections of those names. For a matrix of counts, use `GramTransformer`.
    """
    exporter = prepare_gram(documents, kernel, parameters, corpus, text, topic, Resources(device, None, jobs))
    size = len(exporter.dataset)
    if not exporter.plan.holds_whole_matrix:
        raise ProbtextError(
            f"The Gram matrix of {size:,} documents takes {format_size(4 * size**2)} of memory, and "
            f"{format_size(exporter.plan.limit)} is free. The gram command writes it to a file in bands."
        )
    return exporter.rows.compute_matrix(exporter.plan.jobs)


def prepare_gram(
    documents: Iterable[str] | str | Path,
    kernel_spec: KernelSpec,
    parameters: Mapping[str, Any],
    corpus: Mapping[str, Any] | None,
    text: Mapping[str, Any] | None,
    topic: str | None,
    resources: Resources,
    progress: Progress = SILENT,
) -> GramExporter:
    kernel = create_kernel(kernel_spec, parameters)
    features, text_settings = list_feature_settings([kernel]), TextSettings.parse(dict(text or {}), "text")
    if isinstance(documents, str | Path):
        settings = CorpusSettings.parse({"source": documents, **(corpus or {})}, "corpus")
        dataset = load_dataset(settings, text_settings, features, progress, resources.device)
    elif corpus:
        raise ProbtextError("The corpus settings apply to a path or a name, not to a list of texts.")
    else:
        dataset = build_dataset(
            _wrap_texts(documents), "The list of texts", text_settings, features, progress, resources.device
        )
    dataset = attach_vectors(dataset, features)
    positive = dataset.build_labels([dataset.find_topic(topic)])[:, 0] if topic else None
    backend = create_backend(Workload.from_kernels(dataset, [kernel]), resources, progress)
    rows = backend.create_row_source(fit_kernel(kernel, dataset, Fitting(None, positive)))
    return GramExporter(kernel, dataset, positive, rows, backend.plan, progress)


def run(
    config: str | Path | Mapping[str, Any],
    *,
    corpus: Any = None,
    labels: Any = None,
    test: Any = None,
    out: str | Path | None = None,
    overrides: Mapping[str, Any] | None = None,
    jobs: int | None = None,
    memory: str | int | None = None,
    device: str = "auto",
    scheduler: str | None = None,
    progress: Progress = SILENT,
) -> "Results":
    """Do what `probtext run` does, and return the results.

    `config` is a file, a bundled config's name, or a config's values. `overrides` has dotted keys.
    `corpus` and `test` are each a path, a name, a DataFrame, or a pair of texts and labels.
    `corpus` may also be the texts alone, with `labels` beside it.
    """
    resources = Resources(device, None if memory is None else parse_size(memory), jobs)
    if labels is not None:
        if isinstance(corpus, str | Path | Mapping | None) or hasattr(corpus, "columns"):
            raise ProbtextError(
                "`labels` goes with a list of texts in `corpus`. "
                'For a table, name its column: overrides={"corpus.label_column": NAME}.'
            )
        corpus = corpus, labels
    experiment = prepare_run(config, corpus, test, out, overrides, resources, scheduler, progress)
    return complete_run(experiment).results


def prepare_run(
    config: str | Path | Mapping[str, Any],
    corpus: Any,
    test: Any,
    out: str | Path | None,
    overrides: Mapping[str, Any] | None,
    resources: Resources,
    scheduler: str | None,
    progress: Progress,
) -> "Experiment":
    all_overrides, frames = dict(overrides or {}), {}
    for key, value in (("source", corpus), ("test", test)):
        if isinstance(value, str | Path):
            all_overrides[f"corpus.{key}"] = value
        elif value is not None:
            all_overrides[f"corpus.{key}"] = _IN_MEMORY_NAMES[key]
            frames[_IN_MEMORY_NAMES[key]] = _convert_to_frame(value)
    directory = None if out is None else Path(out)
    loaded = load_run_config(config, all_overrides, directory, progress)
    return Experiment(loaded, directory, resources, scheduler, progress, frames, REPORT_PATTERNS)


def complete_run(experiment: "Experiment") -> "Report":
    with experiment.run() as results:
        return write_report(results, experiment.progress)


def _convert_to_frame(data: Any) -> Any:
    if hasattr(data, "columns") or isinstance(data, Mapping):
        return data
    if not (isinstance(data, tuple | list) and len(data) == 2) or any(
        isinstance(item, str | None) for item in data
    ):
        raise ProbtextError(
            "A corpus in memory is a DataFrame, a pair (texts, labels), or texts with `labels`."
        )
    texts, topics = [document.text for document in _wrap_texts(data[0])], parse_label_column(data[1])
    if len(texts) != len(topics):
        raise ProbtextError(f"There are {len(texts):,} texts, but {len(topics):,} labels.")
    return {"text": texts, "labels": list(map(list, topics))}


def _wrap_texts(texts: Iterable[str]) -> Iterable[Document]:
    for index, text in enumerate(texts):
        if not isinstance(text, str):
            raise ProbtextError(
                f"Document {index} is {type(text).__name__}, not text. GramTransformer takes counts."
            )
        yield Document(id=str(index), text=text)
