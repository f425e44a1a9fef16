"""The settings of `train`. docs/training.md describes the defaults."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import Field, InstanceOf

from probtext.features.settings import TextSettings
from probtext.kernels import BaseKernel
from probtext.model_selection.grid import CGrid
from probtext.settings import Settings


class TrainingSettings(Settings):
    """With None for `kernels` or `C`, the search uses its default candidates."""

    kernels: Annotated[list[InstanceOf[BaseKernel]], Field(min_length=1)] | None = None
    C: CGrid | None = None
    folds: int = Field(default=5, ge=2, le=100)
    seed: int = Field(default=0, ge=0, lt=2**31)
    embeddings: str | None = Field(default=None, min_length=1)


def create_text_settings(values: Mapping[str, Any]) -> TextSettings:
    """Unlike an experiment, a tagger has `log_counts` on by default."""
    return TextSettings.parse({"log_counts": True, **values})
