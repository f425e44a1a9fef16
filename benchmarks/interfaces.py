"""Each command and public function at three sizes, on generated raw text that nothing was tuned on."""

import csv
import os
import shutil
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer

import probtext
from benchmarks.common import PAPER_SIZE, create_temporary_directory, measure_call, measure_command
from benchmarks.generated import write_stories
from probtext.datasets import CorpusSettings, read_documents

SIZES = (100, 4000, PAPER_SIZE)
TOPICS = ("CCAT", "ECAT", "GCAT")
ONE_CELL = {"kernels": "k2", "topics": "GCAT"}


def measure_interfaces() -> None:
    """Every command and function on 100, 4,000 and 23,360 generated documents. About 4 minutes."""
    columns = []
    for size in SIZES:
        with create_temporary_directory() as directory:
            texts, labels = generate_corpus(directory, size)
            columns.append(
                dict([*measure_commands(directory, texts[0]), *measure_functions(directory, texts, labels)])
            )
    print("| seconds |", " | ".join(f"{size:,}" for size in SIZES), "|")
    print("| --- |" + " ---: |" * len(SIZES))
    for name in columns[0]:
        print(f"| {name} |", " | ".join(column[name] for column in columns), "|")
    with create_temporary_directory() as directory:
        os.environ["NUMBA_CACHE_DIR"] = str(directory / "compiled")
        first, second = (
            measure_command("run", "demo", "--out", directory / name).seconds for name in ("first", "second")
        )
        print(f"run demo: {first:.1f} s with nothing compiled, then {second:.1f} s")
        print(f"--help: {measure_command('--help').seconds:.2f} s")


def generate_corpus(directory: Path, size: int) -> tuple[list[str], list[list[str]]]:
    stories = list(
        read_documents(CorpusSettings(source=str(write_stories(directory / "tokens", size, seed=7))))
    )
    texts = [" ".join(f"{term} " * int(count) for term, count in story.counts.items()) for story in stories]
    labels = [[topic for topic in TOPICS if topic in story.topics] for story in stories]
    with (directory / "generated.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("text", "labels"), *zip(texts, map(";".join, labels), strict=True)])
    return texts, labels


def measure_commands(directory: Path, one_text: str) -> Iterator[tuple[str, str]]:
    """Cold is with no cached counts, and warm with them."""
    corpus, model, run, one_text_path = (
        directory / name for name in ("generated.csv", "model", "run", "one.txt")
    )
    one_text_path.write_text(one_text)
    one_cell = [f"--set={key}={value}" for key, value in ONE_CELL.items()]
    for name, arguments in {
        "corpus": ["corpus", corpus],
        "gram": ["gram", corpus, "--kernel", "k2"],
        "gram --out gram.npy": ["gram", corpus, "--kernel", "k2", "--out", directory / "gram.npy"],
        "train": ["train", corpus, "--out", model],
        "run": ["run", "demo", "--corpus", corpus, *one_cell, "--out", run],
    }.items():
        shutil.rmtree(directory / "cache", ignore_errors=True)
        cold = measure_command(*arguments).seconds
        shutil.rmtree(run, ignore_errors=True)
        yield f"`{name}`, cold / warm", f"{cold:.2f} / {measure_command(*arguments).seconds:.2f}"
    for name, arguments in {
        "`report`": ["report", run],
        "`check`": ["check", run, "--against", run],
        "`predict`": ["predict", model, corpus],
        "`predict --explain`": ["predict", model, corpus, "--explain"],
        "`predict`, one document": ["predict", model, one_text_path],
        "`evaluate`": ["evaluate", model, corpus],
    }.items():
        yield name, f"{measure_command(*arguments).seconds:.2f}"


def measure_functions(
    directory: Path, texts: list[str], labels: list[list[str]]
) -> Iterator[tuple[str, str]]:
    counts, tagger = CountVectorizer().fit_transform(texts), probtext.Tagger()
    vectors = np.random.default_rng(0).random((len(texts), 20))
    run = partial(probtext.run, "demo", corpus=directory / "generated.csv", overrides=ONE_CELL)
    calls: dict[str, Callable[[], object]] = {
        "probtext.gram": lambda: probtext.gram(texts, "k2"),
        "probtext.run": lambda: run(out=directory / "python"),
        "probtext.read_results": lambda: probtext.read_results(directory / "python"),
        "probtext.feature_map": lambda: probtext.feature_map(vectors, 2),
        "GramTransformer.fit_transform": lambda: probtext.GramTransformer().fit_transform(counts),
        "Tagger.fit": lambda: tagger.fit(texts, labels),
        "Tagger.predict": lambda: tagger.predict(texts),
        "Tagger.explain": lambda: tagger.explain(texts[0]),
        "Tagger.save": lambda: tagger.save(directory / "saved"),
        "Tagger.load": lambda: tagger.load(directory / "saved"),
    }
    for name, call in calls.items():
        yield f"`{name}`", f"{measure_call(call)[0]:.2f}"
