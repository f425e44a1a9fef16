"""The tables of docs/training.md: default `train` beside `LinearSVC` and fastText, on test splits.

Choose nothing by these figures. The defaults were selected inside the training parts alone.
"""

import random
import resource
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.common import DATA, SAMPLE, call_in_new_process
from benchmarks.generated import write_stories
from benchmarks.training_peers import PeerResult, format_text, run_fasttext, run_linear_svc
from probtext.backends.devices import Resources
from probtext.datasets import CorpusSettings, Document, read_documents
from probtext.datasets.dataset import build_label_matrix
from probtext.features import build_dataset
from probtext.metrics.confusion import ConfusionTable
from probtext.model_selection.decision import infer_topics_per_document, predict_topics
from probtext.tagger.model import Model
from probtext.tagger.model_file import save_model
from probtext.tagger.prediction import predict_batches
from probtext.tagger.selection import list_training_views
from probtext.tagger.settings import TrainingSettings, create_text_settings
from probtext.tagger.training import train_model

EMBEDDING_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
_GENERATED_TOPICS = {
    "CCAT",
    "ECAT",
    "GCAT",
    "MCAT",
    "C15",
    "C151",
    "M14",
    "M141",
    "GPOL",
    "M13",
    "C18",
    "E21",
}

type Split = tuple[list[Document], list[Document]]


class Corpus(NamedTuple):
    read_split: Callable[[], Split]
    topic_step: int = 1  # of the peer's search
    uses_embeddings: bool = False


def read_corpus(path: Path | str, **options: object) -> list[Document]:
    return list(read_documents(CorpusSettings.parse({"source": DATA / path, **options})))


def read_files(training_path: str, test_path: str, **options: object) -> Split:
    return read_corpus(training_path, **options), read_corpus(test_path, **options)


def read_modapte() -> Split:
    return read_corpus("reuters21578.tar.gz", split="train"), read_corpus("reuters21578.tar.gz", split="test")


def read_rcv1_sample() -> Split:
    stories = read_corpus(SAMPLE)
    return stories[:8000], stories[-4000:]


def split_documents(documents: list[Document]) -> Split:
    """Every fourth document is a test document."""
    return [document for index, document in enumerate(documents) if index % 4], documents[::4]


def sample_training_part(split: Split, size: int) -> Split:
    return random.Random(0).sample(split[0], size), split[1]


def read_banking77() -> Split:
    return read_files("banking77/train.csv", "banking77/test.csv", label_column="category")


CORPORA = {
    "Banking77": Corpus(read_banking77, uses_embeddings=True),
    "ModApte": Corpus(read_modapte, 6, uses_embeddings=True),
    "cooking": Corpus(lambda: read_files("cooking/cooking.train", "cooking/cooking.valid"), 10, True),
    "GoEmotions": Corpus(
        lambda: read_files(
            "goemotions/train.tsv",
            "goemotions/test.tsv",
            no_header=True,
            text_column=1,
            label_column=2,
            id_column=3,
        ),
        5,
        uses_embeddings=True,
    ),
    "AG News": Corpus(
        lambda: split_documents(
            read_corpus("ag-news/test.csv", no_header=True, text_column=[2, 3], label_column=1)
        )
    ),
    "waimai": Corpus(lambda: split_documents(read_corpus("waimai/waimai_10k.csv", text_column="review"))),
    "RCV1 sample": Corpus(read_rcv1_sample),
    "Banking77, small": Corpus(lambda: sample_training_part(read_banking77(), 500), uses_embeddings=True),
    "ModApte, small": Corpus(lambda: sample_training_part(read_modapte(), 300)),
}


def train_default_model(documents: Iterable[Document], embeddings: str | None = None) -> tuple[Model, float]:
    """The model, and the CPU seconds of counting, the search, the final fits and saving."""
    start_time = time.process_time()
    settings, text = TrainingSettings(embeddings=embeddings), create_text_settings({})
    dataset = build_dataset(documents, "training", text, list_training_views(settings))
    model = train_model(dataset, text, settings, Resources("cpu")).model
    with tempfile.TemporaryDirectory() as directory:
        save_model(model, Path(directory, "tagger.model"))
    return model, time.process_time() - start_time


def measure_system(corpus_name: str, system: str) -> str:
    """One row of the quality table."""
    training, test = CORPORA[corpus_name].read_split()
    topics = sorted({topic for document in training for topic in document.topics})
    labels, test_labels = (build_label_matrix([d.topics for d in part], topics) for part in (training, test))
    if system == "LinearSVC":
        result = run_linear_svc(training, labels, test, CORPORA[corpus_name].topic_step)
    elif system == "fastText":
        result = run_fasttext(training, labels, test)
    else:
        model, seconds = train_default_model(training, EMBEDDING_MODEL if system == "embeddings" else None)
        expected = f"{model.expected_micro_f1:.1f} / {model.expected_macro_f1:.1f}"
        scores = np.vstack([batch.scores for batch in predict_batches(model, test)])
        result = PeerResult(scores, seconds, f"{model.kernel.label}, C = {model.C:g}, expected {expected}")
    predicted = predict_topics(result.scores, infer_topics_per_document(labels))
    table = ConfusionTable.from_predictions(predicted, test_labels)
    return (
        f"| {corpus_name} | {len(training):,} / {len(test):,} | {len(topics)} | {system} "
        f"| {table.micro_f1:.2f} / {table.macro_f1:.2f} | {result.cpu_seconds:.0f} "
        f"| {_get_peak_mebibytes():,} | {result.choice} |"
    )


def measure_generated_corpus(directory: Path) -> str:
    """The stories are given as raw text, so that every view is counted."""
    documents = (
        replace(
            story,
            text=format_text(story),
            counts=None,
            topics=tuple(sorted(_GENERATED_TOPICS & {*story.topics})),
        )
        for story in read_documents(CorpusSettings.parse({"source": directory}))
    )
    model, seconds = train_default_model(documents)
    return f"| {model.training_document_count:,} | {seconds:.0f} | {_get_peak_mebibytes():,} |"


def measure_quality(corpus_names: Sequence[str] = tuple(CORPORA)) -> None:
    """Test F1, CPU time and memory of default `train`, LinearSVC and fastText. About 30 core-minutes."""
    print("| corpus | train / test | topics | system | micro / macro F1 | core-seconds | peak MiB | choice |")
    print("| --- " * 8 + "|")
    for name in corpus_names:
        systems = ["default", "LinearSVC"]
        systems += (
            ["embeddings"] if CORPORA[name].uses_embeddings and find_spec("sentence_transformers") else []
        )
        systems += ["fastText"] if find_spec("fasttext") else []
        for system in systems:
            print(call_in_new_process(measure_system, name, system))


def measure_growth() -> None:
    """Default `train` on 20,000 and 200,000 generated stories with 12 topics. About 7 core-minutes."""
    print("| stories | core-seconds | peak MiB |\n| --: | --: | --: |")
    for count in (20_000, 200_000):
        with tempfile.TemporaryDirectory() as directory:
            print(call_in_new_process(measure_generated_corpus, write_stories(Path(directory), count)))


def _get_peak_mebibytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // (
        2**20 if sys.platform == "darwin" else 2**10
    )
