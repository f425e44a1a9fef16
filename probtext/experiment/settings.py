"""A config's `evaluation` section."""

from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from probtext.model_selection.grid import CGrid
from probtext.settings import Settings

ALL = "all"  # the train size that takes the whole training part
MIN_TRAIN_SIZE = 10


class EvaluationSettings(Settings):
    protocol: Literal["standard", "paper"] = "standard"
    outer_folds: int = Field(default=5, ge=2, le=100)
    inner_folds: int = Field(default=5, ge=2, le=100)
    C: CGrid = [0.3, 1.0, 3.0, 10.0, 30.0, 100.0, 300.0]  # noqa: RUF012 (pydantic copies it)
    seed: int = Field(default=0, ge=0, lt=2**31)
    repeats: int = Field(default=1, ge=1, le=100)
    train_sizes: Annotated[list[str], Field(min_length=1, max_length=100)] = [ALL]  # noqa: RUF012
    document_frequencies: Literal["training", "corpus"] = "training"
    search: Literal["fast", "libsvm"] = "fast"
    baseline: str | None = None  # the label of the kernel that the others are tested against

    @field_validator("train_sizes", mode="before")
    @classmethod
    def _sort_train_sizes(cls, value: Any) -> list[str]:
        sizes = {
            str(size).strip().lower() for size in (value if isinstance(value, list | tuple) else [value])
        }
        for size in sizes - {ALL}:
            if not (size.isdecimal() and int(size) >= MIN_TRAIN_SIZE):
                raise ValueError(
                    f"each is a number of documents from {MIN_TRAIN_SIZE}, or {ALL}, not {size!r:.40}"
                )
        return [*map(str, sorted({int(size) for size in sizes - {ALL}})), *(sizes & {ALL})]
