"""manifest.json: what a run did, on what, and where."""

import hashlib
import json
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel, ValidationError, model_validator

from probtext.errors import ProbtextError
from probtext.experiment.settings import ALL

FORMAT = 2  # of the run directory
METHOD = 1  # rises whenever the same corpus and resolved config would give other scores
FORMAT_1_SETTINGS = {("evaluation", "protocol"): "paper", ("text", "tokenizer"): 1}  # implicit in that format
_DIGESTED_SETTINGS = (
    "protocol",
    "seed",
    "C",
    "outer_folds",
    "inner_folds",
    "repeats",
    "document_frequencies",
)


class CellKey(NamedTuple):
    corpus: str  # empty unless the config has `corpora`
    kernel: str
    train_size: str
    topic: str


class KernelRecord(BaseModel):
    label: str  # as in scores.csv
    name: str
    parameters: dict[str, Any]  # the rest of its config entry, defaults included
    code: str | None = None  # a digest of a plug-in kernel's module

    @property
    def definition(self) -> tuple[str, Any]:
        return self.name, _drop_directories(self.parameters)


class CorpusRecord(BaseModel):
    name: str
    fingerprint: str
    documents: int  # those of a test corpus included
    terms: int
    empty_documents: int
    topic_counts: dict[str, int]  # of the run's topics, in their order
    notes: list[str]
    test_documents: int = 0
    test_overlap: int = 0  # test documents that repeat a training document
    duplicates: int | None = None
    is_single_label: bool = False
    train_sizes: list[str] = [ALL]
    skipped_kernels: list[str] = []  # they need raw text, and the corpus has only counts
    view_digests: dict[str, str] = {}  # by kernel label, for those that read more than the word view
    plugin_probes: dict[str, list[float]] = {}  # by kernel label: a sketch of what its plug-in parts compute

    @cached_property
    def topics_digest(self) -> str:
        return hashlib.sha256(json.dumps(sorted(self.topic_counts)).encode()).hexdigest()


class Manifest(BaseModel):
    format: int = FORMAT
    created_format: int = FORMAT
    method: int
    config: dict[str, Any]  # every default filled in
    kernels: list[KernelRecord]
    corpora: list[CorpusRecord]  # stored as `corpus` unless the config has `corpora`
    versions: dict[str, str]
    machine: dict[str, str | int]
    device: str = "cpu"  # of the most recent work
    timings: dict[str, float] = {}  # seconds
    folds_without_libsvm: int = 0  # where libsvm's copy of the matrix did not fit in memory

    @model_validator(mode="before")
    @classmethod
    def _accept_one_corpus(cls, values: Any) -> Any:
        return (
            {**values, "corpora": [values["corpus"]]}
            if isinstance(values, dict) and "corpus" in values
            else values
        )

    @property
    def corpus(self) -> CorpusRecord:
        """The only corpus, or the first."""
        return self.corpora[0]

    @property
    def protocol(self) -> str:
        return str(self.config["evaluation"]["protocol"])

    def get_corpus_key(self, corpus: CorpusRecord) -> str:
        return corpus.name if "corpora" in self.config else ""

    def find_corpus(self, corpus_key: str) -> CorpusRecord:
        return next(corpus for corpus in self.corpora if self.get_corpus_key(corpus) == corpus_key)

    def count_folds(self, corpus: CorpusRecord) -> int:
        """Outer folds in all. A test corpus is one fold for each repeat."""
        evaluation = self.config["evaluation"]
        return int(evaluation["repeats"] * (1 if corpus.test_documents else evaluation["outer_folds"]))

    def iterate_cell_keys(self) -> Iterator[CellKey]:
        for corpus in self.corpora:
            labels = [kernel.label for kernel in self.kernels if kernel.label not in corpus.skipped_kernels]
            for label in labels:
                for size in corpus.train_sizes:
                    yield from (
                        CellKey(self.get_corpus_key(corpus), label, size, t) for t in corpus.topic_counts
                    )

    def collect_shared_settings(self) -> dict[str, Any]:
        """The settings that every cell's scores depend on."""
        return {
            **{f"text.{key}": value for key, value in self.config["text"].items()},
            **{
                f"evaluation.{key}": value
                for key, value in self.config["evaluation"].items()
                if key not in ("baseline", "train_sizes")
            },
            "version of the method": self.method,
        }

    def compute_cell_digest(self, key: CellKey) -> str:
        """Stored in the cell's file, so that one from another cell or run is detected."""
        corpus, evaluation = self.find_corpus(key.corpus), self.config["evaluation"]
        kernel = next(kernel for kernel in self.kernels if kernel.label == key.kernel)
        identity = [
            *key[1:],
            *(corpus.fingerprint, corpus.test_documents, corpus.view_digests.get(key.kernel)),
            *(kernel.definition, kernel.code),
            *(evaluation[name] for name in _DIGESTED_SETTINGS),
            # Under the standard protocol, each topic affects the folds and the choices of the others.
            corpus.topics_digest if self.protocol == "standard" else None,
        ]
        return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()

    def to_json(self) -> str:
        values = self.model_dump(mode="json")
        if "corpora" not in self.config:
            values = dict(
                ("corpus", value[0]) if key == "corpora" else (key, value) for key, value in values.items()
            )
        return json.dumps(values, indent=2, ensure_ascii=False) + "\n"


class _Versioned(BaseModel):
    format: int


def read_manifest(path: Path) -> Manifest:
    data = path.read_bytes()
    try:
        if (found := _Versioned.model_validate_json(data).format) > FORMAT:
            raise ProbtextError(
                f"{path} has format {found}, and this probtext reads up to {FORMAT}. Upgrade it."
            )
        manifest = Manifest.model_validate_json(data)
    except ValidationError as error:
        first = error.errors()[0]
        cause = " ".join([*map(str, first["loc"]), first["msg"]])
        raise ProbtextError(f"{path} is damaged or is not a run's manifest: {cause}.") from None
    if manifest.format == 1:
        manifest.created_format = 1
        for (section, key), value in FORMAT_1_SETTINGS.items():
            manifest.config.setdefault(section, {})[key] = value
    return manifest


def _drop_directories(value: Any) -> Any:
    """A dense view is identified by its digest, so its file may move."""
    if isinstance(value, dict):
        return {
            key: Path(item).name if key in ("vectors", "embeddings") else _drop_directories(item)
            for key, item in value.items()
        }
    return list(map(_drop_directories, value)) if isinstance(value, list) else value
