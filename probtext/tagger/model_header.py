"""The JSON line of a model file, in each version. docs/model-file.md describes the format."""

from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, JsonValue, model_validator

from probtext.features.dense import MAX_DIMENSIONS
from probtext.features.settings import FeatureSettings, TextSettings
from probtext.model_selection.calibration import Calibration
from probtext.model_selection.decision import MAX_TOPICS, TopicsPerDocument
from probtext.settings import Settings
from probtext.tagger.competition import Competition
from probtext.tagger.input_kinds import InputKind, infer_input_kinds
from probtext.tagger.targets import TargetFormat
from probtext.tagger.views import EncoderReference

INT32, FLOAT32, FLOAT64 = np.dtype("<i4"), np.dtype("<f4"), np.dtype("<f8")

_Count = Annotated[int, Field(ge=0, lt=2**31)]
_Percent = Annotated[float, Field(ge=0, le=100)]

type Layout = list[tuple[str, np.dtype[Any], int]]  # each array's name, type and length, in file order


class SparseViewHeader(Settings):
    features: FeatureSettings
    mean_length: float = Field(ge=1e-50, le=1e50)
    count_entries: _Count
    keyword_entries: _Count | None = None
    terms: list[str] = Field(fail_fast=True)

    def list_arrays(self, support_count: int) -> Layout:
        frequencies = ("document frequencies", INT32, len(self.terms))
        return [frequencies, *_list_sparse_arrays("count", support_count, self.count_entries, FLOAT32)]


class DenseViewHeader(Settings):
    features: FeatureSettings
    encoder: EncoderReference
    dimensions: int = Field(ge=1, le=MAX_DIMENSIONS)

    def list_arrays(self, support_count: int) -> Layout:
        return [("vectors", FLOAT32, support_count * self.dimensions)]


class WeightsHeader(Settings):
    linear_part: _Count
    dtype: Literal["<f4", "<f8"]
    rows: _Count


class _CommonHeader(Settings):
    C: float = Field(gt=0, le=1e20)
    text: TextSettings
    topics_per_document: TopicsPerDocument
    expected_micro_f1: _Percent
    expected_macro_f1: _Percent
    training_documents: _Count = Field(ge=1)
    coefficient_entries: _Count
    topics: list[str] = Field(min_length=1, max_length=MAX_TOPICS)
    support_ids: list[str] = Field(min_length=1, fail_fast=True)


class Header(_CommonHeader):
    """Version 2."""

    kernel: dict[str, JsonValue]
    input_kinds: list[InputKind] = Field(min_length=1)
    calibration: Calibration | None
    competition: Competition | None = None
    target_format: TargetFormat
    weights: list[WeightsHeader]
    sparse_views: list[SparseViewHeader]
    dense_views: list[DenseViewHeader]

    def list_arrays(self) -> Layout:
        views: list[SparseViewHeader | DenseViewHeader] = [*self.sparse_views, *self.dense_views]
        topic_count = len(self.topics)
        return [
            *(array for view in views for array in view.list_arrays(len(self.support_ids))),
            *_list_sparse_arrays("coefficient", topic_count, self.coefficient_entries, FLOAT64),
            ("offsets", FLOAT64, topic_count),
            *(
                array
                for view in self.sparse_views
                if view.keyword_entries is not None
                for array in _list_sparse_arrays("keyword", topic_count, view.keyword_entries, FLOAT32)
            ),
            *(("weights", np.dtype(entry.dtype), entry.rows * topic_count) for entry in self.weights),
        ]


class Version1Header(_CommonHeader):
    kernel: str
    parameters: dict[str, str | int | float]
    count_entries: _Count
    terms: list[str] = Field(min_length=1, fail_fast=True)

    @model_validator(mode="before")
    @classmethod
    def _select_tokenizer(cls, values: Any) -> Any:
        has_text = isinstance(values, dict) and isinstance(values.get("text"), dict)
        return values | {"text": values["text"] | {"tokenizer": 1}} if has_text else values

    def convert_to_version_2(self) -> Header:
        """Version 1's arrays are those of a version 2 file with one view."""
        view = SparseViewHeader(
            features=FeatureSettings(), mean_length=1, count_entries=self.count_entries, terms=self.terms
        )
        return Header(
            **{name: getattr(self, name) for name in _CommonHeader.model_fields},
            kernel={**self.parameters, "name": self.kernel},
            input_kinds=infer_input_kinds(self.terms),
            calibration=None,
            target_format=TargetFormat(form="lists"),
            weights=[],
            sparse_views=[view],
            dense_views=[],
        )


def _list_sparse_arrays(name: str, row_count: int, entry_count: int, dtype: np.dtype[Any]) -> Layout:
    return [
        (f"{name} lengths", INT32, row_count),
        (f"{name} columns", INT32, entry_count),
        (f"{name} values", dtype, entry_count),
    ]
