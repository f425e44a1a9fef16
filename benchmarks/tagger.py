"""Prediction speed on Banking77 beside a LinearSVC pipeline, and how `predict` grows with its input."""

import csv
from collections.abc import Callable
from functools import partial
from pathlib import Path

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import Pipeline, make_pipeline, make_union
from sklearn.svm import LinearSVC

from benchmarks.common import DATA, create_temporary_directory, measure_call, measure_command
from probtext import Tagger

BANKING77 = DATA / "banking77"
REPEAT_COUNT = 3
STREAM_FACTORS = (10, 100)


def read_split(name: str) -> tuple[list[str], list[str]]:
    with (BANKING77 / f"{name}.csv").open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    return [row["text"] for row in rows], [row["category"] for row in rows]


def fit_peer(texts: list[str], labels: list[str]) -> Pipeline:
    vectorizers = make_union(
        TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True),
        TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True),
    )
    return make_pipeline(vectorizers, LinearSVC()).fit(texts, labels)


def measure_best_seconds(function: Callable[[], object]) -> float:
    return min(measure_call(function)[0] for _ in range(REPEAT_COUNT))


def predict_separately(classifier: Tagger | Pipeline, texts: list[str]) -> None:
    for text in texts:
        classifier.predict([text])


def compare_loaded_models(tagger: Tagger, peer: Pipeline, texts: list[str]) -> None:
    """Each repeat of the single-text case has texts of its own, so that no cache has seen them."""
    print(f"Banking77, {tagger.model_.kernel.label}, with the model loaded; best of {REPEAT_COUNT}")
    for name, classifier in (("probtext", tagger), ("LinearSVC pipeline", peer)):
        classifier.predict(["warm up"])
        groups = [texts[start::REPEAT_COUNT] for start in range(REPEAT_COUNT)]
        single_seconds = min(
            measure_call(partial(predict_separately, classifier, group))[0] / len(group) for group in groups
        )
        batch_seconds = measure_best_seconds(partial(classifier.predict, texts))
        print(
            f"  {name}: one text {1000 * single_seconds:.2f} ms, {len(texts):,} texts {batch_seconds:.2f} s"
        )


def measure_commands(model_path: Path, texts: list[str]) -> None:
    def measure_predict(lines: list[str], *options: str, repeat_count: int = REPEAT_COUNT) -> None:
        path = model_path.with_name("lines.txt")
        path.write_text("".join(" ".join(line.split()) + "\n" for line in lines), encoding="utf-8")
        arguments = ["predict", model_path, path, "--input-format", "lines", *options]
        measurement = min(measure_command(*arguments) for _ in range(repeat_count))
        print(f"  {' '.join([f'{len(lines):,}', *options])}: {measurement}", flush=True)

    print("probtext predict, from start to exit, by number of texts")
    measure_predict(texts[:1])
    measure_predict(texts)
    measure_predict(texts, "--explain")
    for factor in STREAM_FACTORS:
        measure_predict(texts * factor, repeat_count=1)


def measure_prediction() -> None:
    """Prediction on Banking77 beside a LinearSVC pipeline, and the predict command. About 2 minutes."""
    test_texts, _ = read_split("test")
    with create_temporary_directory() as directory:
        model_path = directory / "banking77.model"
        measure_command("train", BANKING77 / "train.csv", "--label-column", "category", "--out", model_path)
        compare_loaded_models(Tagger.load(model_path), fit_peer(*read_split("train")), test_texts)
        measure_commands(model_path, test_texts)
