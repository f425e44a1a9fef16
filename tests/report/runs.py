"""Synthetic runs whose true F1 is known."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from probtext.experiment.cell import FoldResult, StoredCell, get_cell_path
from probtext.experiment.manifest import CorpusRecord, KernelRecord, Manifest
from probtext.experiment.results import Results, read_results
from probtext.experiment.scores import Choice, FoldScore, format_choices, format_scores
from probtext.experiment.settings import EvaluationSettings
from probtext.replication import paper
from probtext.report.canvas import apply_style
from probtext.report.summary import Summary

GRID = [0.3, 1, 3, 10, 30, 100, 300]
SWEPT_P = (0.1, 0.3, 0.5, 0.7, 0.8, 0.9)
ALL_KERNELS = [
    "linear",
    *(f"gaussian(gamma={gamma})" for gamma in (0.1, 0.5, 1.0, 2.0, 5.0)),
    *(
        f"{name}(p={p}{idf})"
        for name in ("k1", "k2", "pk")
        for idf in ("", ", weighting=idf")
        for p in SWEPT_P
    ),
    "intersection",
    "intersection(weighting=idf)",
]
SPECIAL_NAMES = [
    "R&D_50%",
    "<b>",
    "$x$",
    "=1+1",
    "a|b",
    "[x](y)",
    "*#~^\\{",
    "\x1b[31mred",
    "Ünï ąę",
    "経済",
    "-1--2",
]
POSITIVE_COUNT = 1000


def create_record(label):
    name = label.partition("(")[0]
    arguments = re.findall(r"(\w+)=([\w.]+)", label)
    parameters = {key: value if key == "weighting" else float(value) for key, value in arguments}
    if name in ("k1", "k2", "pk", "intersection"):
        parameters.setdefault("weighting", "uniform")
    return KernelRecord(label=label, name=name, parameters=parameters)


def create_score(kernel, topic, fold, f1, C=10, **part):
    """Counts that give `f1` to the nearest 0.1."""
    tp = min(max(round(f1 * POSITIVE_COUNT / 100), 0), POSITIVE_COUNT)
    error_count = POSITIVE_COUNT - tp
    return FoldScore(tp, error_count, error_count, kernel=kernel, topic=topic, fold=fold, C=C, **part)


def create_manifest(kernels, topics, name="synthetic", corpus=None, **evaluation):
    """`corpus` overrides fields of the corpus's record."""
    evaluation = EvaluationSettings.parse({"protocol": "paper", **evaluation}).model_dump()
    fields = {
        "name": name,
        "fingerprint": "0",
        "documents": 4000,
        "terms": 900,
        "empty_documents": 0,
        "topic_counts": dict.fromkeys(topics, 100),
        "notes": [],
        "train_sizes": evaluation["train_sizes"],
    }
    return Manifest(
        method=1,
        config={"evaluation": evaluation},
        kernels=[create_record(label) for label in kernels],
        corpora=[CorpusRecord(**fields | (corpus or {}))],
        versions={},
        machine={},
    )


def create_results(
    directory=Path(),
    kernels=paper.KERNELS,
    topics=paper.TOPICS,
    true_f1=lambda kernel, topic: 70,
    noise=0.3,
    chosen_c=(10,),
    rng=None,
    **settings,
):
    """Held-out and inner F1 are `true_f1` plus independent noise, less 100 / a numeric train size."""
    rng = rng or np.random.default_rng(0)
    manifest = create_manifest(kernels, topics, **settings)
    fold_count = manifest.count_folds(manifest.corpus)
    penalties = np.log10(np.array(manifest.config["evaluation"]["C"]) / 10) ** 2
    scores, choices = [], {}
    for _, kernel, size, topic in manifest.iterate_cell_keys():
        mean = true_f1(kernel, topic) - (0 if size == "all" else 100 / int(size))
        held_out_f1, inner_f1 = rng.normal(mean, noise, (2, fold_count))
        choice_topic = topic if manifest.protocol == "paper" else ""
        for fold, index in enumerate(rng.integers(len(chosen_c), size=fold_count).tolist()):
            key, inner_scores = (
                (kernel, size, choice_topic, fold),
                tuple((inner_f1[fold] - penalties).tolist()),
            )
            choice = choices.setdefault(key, Choice("", *key, chosen_c[index], "", inner_scores))
            scores.append(create_score(kernel, topic, fold, held_out_f1[fold], choice.C, train_size=size))
    return Results(directory, manifest, scores, [], list(choices.values()))


def merge_corpora(runs):
    """One run with `corpora`, from runs of one corpus each. The first has every kernel."""
    first, scores, choices, corpora = runs[0], [], [], []
    for run in runs:
        skipped = [kernel for kernel in first.kernels if kernel not in run.kernels]
        corpora.append(run.manifest.corpus.model_copy(update={"skipped_kernels": skipped}))
        scores += [replace(score, corpus=run.corpora[0]) for score in run.scores]
        choices += [replace(choice, corpus=run.corpora[0]) for choice in run.choices]
    config = first.manifest.config | {"corpora": {}}
    manifest = first.manifest.model_copy(update={"corpora": corpora, "config": config})
    return Results(first.folder, manifest, scores, [], choices)


def create_test_set_results(directory, labels, predictions, training_count=50, **settings):
    """A run with cells. `labels` and each kernel's `predictions` are the test documents' topic indices."""
    topics = [f"t{index}" for index in range(labels.max() + 1)]
    document_count = training_count + len(labels)
    corpus = {"documents": document_count, "test_documents": len(labels), "is_single_label": True}
    manifest = create_manifest(predictions, topics, corpus=corpus, protocol="standard", C=[1], **settings)
    rows = np.arange(training_count, document_count)
    for key in manifest.iterate_cell_keys():
        index = topics.index(key.topic)
        predicted = predictions[key.kernel] == index
        result = FoldResult(1.0, "", [50.0], True, rows, predicted.astype(np.float32), predicted)
        positive = np.r_[np.ones(training_count, bool), labels == index]
        cell = StoredCell.from_folds([result], positive, 1, manifest.compute_cell_digest(key))
        cell.save(get_cell_path(directory, key))
    (directory / "manifest.json").write_text(manifest.to_json())
    return read_results(directory)


def get_published_f1(kernel, topic):
    return paper.TABLE2[kernel, topic].f1 if (kernel, topic) in paper.TABLE2 else 70


def compute_parameter_f1(label, topic):
    """A distinct F1 for each kernel of the paper."""
    kernel = create_record(label)
    base = {"k1": 40, "k2": 50, "pk": 60, "gaussian": 20}.get(kernel.name, 10) + 30 * ("idf" in label)
    return base + 10 * kernel.parameters.get("p", 0) + kernel.parameters.get("gamma", 0)


def save_results(results, has_manifest=True):
    results.folder.mkdir(exist_ok=True)
    (results.folder / "scores.csv").write_text(format_scores(results.scores))
    (results.folder / "choices.csv").write_text(format_choices(results.choices))
    if has_manifest:
        (results.folder / "manifest.json").write_text(results.manifest.to_json())
    return results.folder


def create_summary(results):
    return Summary(results.select())


def list_cell_texts(table):
    return [[row.name, *(entry.plain_text.strip() for entry in row.entries)] for row in table.rows]


def draw_plot(plot):
    figure = Figure()
    with apply_style():
        plot.draw(figure)
    return figure


def list_plotted_values(axes):
    """The y values of each series' markers."""
    return [[y for y in bars.lines[0].get_ydata() if not np.isnan(y)] for bars in axes.containers]


def list_legend_labels(figure):
    return [text.get_text() for text in figure.legends[0].get_texts()]
