"""A scores file with its manifest, as the checks read it."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from probtext.errors import ProbtextError
from probtext.experiment.manifest import CellKey, Manifest, read_manifest
from probtext.experiment.scores import FoldScore, read_scores
from probtext.experiment.settings import ALL
from probtext.report.wording import describe_corpus, format_cells, format_count

FoldKey = tuple[CellKey, int]


@dataclass(frozen=True)
class ScoreFile:
    path: Path
    scores: dict[FoldKey, FoldScore]
    manifest: Manifest | None

    @classmethod
    def read(cls, directory_or_file: Path) -> Self:
        path = directory_or_file / "scores.csv" if directory_or_file.is_dir() else directory_or_file
        if not path.exists():
            raise ProbtextError(f"{path} does not exist. Give a run directory or a scores file.")
        scores = {(CellKey(s.corpus, s.kernel, s.train_size, s.topic), s.fold): s for s in read_scores(path)}
        if not scores:
            raise ProbtextError(f"{path} holds no scores. Finish the run, then check it.")
        manifest_path = path.with_name("manifest.json")
        has_manifest = path.name == "scores.csv" and manifest_path.exists()
        return cls(path, scores, read_manifest(manifest_path) if has_manifest else None)

    @property
    def description(self) -> str:
        if self.manifest is None:
            return f"{self.path}, corpus and size unknown (no manifest.json)"
        return f"{self.path}, from {', '.join(map(describe_corpus, self.manifest.corpora))}"

    def require_planned_folds(self) -> None:
        """Raise if the manifest, where there is one, lists a fold that has no score."""
        if manifest := self.manifest:
            fold_counts = {manifest.get_corpus_key(c): manifest.count_folds(c) for c in manifest.corpora}
            keys = manifest.iterate_cell_keys()
            self.require_folds(
                [(key, f) for key in keys for f in range(fold_counts[key.corpus])], "it is unfinished"
            )

    def require_folds(self, expected: Collection[FoldKey], problem: str) -> None:
        if absent := [key for key, fold in expected if (key, fold) not in self.scores]:
            raise ProbtextError(
                f"Cannot compare {self.path}: {problem}. It lacks {format_count(len(absent), 'fold')}: "
                f"{format_cell_keys(absent)}. Run the rest, or give `partial` to compare what is there."
            )


def format_kernel(key: CellKey) -> str:
    """The kernel's label, with the corpus and the train size where the key has them."""
    parts = [key.corpus] * bool(key.corpus) + [f"train size {key.train_size}"] * (key.train_size != ALL)
    return f"{key.kernel} [{', '.join(parts)}]" if parts else key.kernel


def format_cell_keys(keys: Iterable[CellKey], limit: int = 6) -> str:
    return format_cells(((format_kernel(key), key.topic) for key in keys), limit)
