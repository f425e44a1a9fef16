"""scikit-learn's forms of `y`: single labels, lists of labels and indicator matrices."""

from collections.abc import Iterable, Mapping, Sequence, Sized
from contextlib import suppress
from itertools import compress
from numbers import Integral
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray
from pydantic import StrictBool, StrictFloat, StrictInt, StrictStr
from scipy.sparse import csr_array, csr_matrix, issparse, spmatrix

from probtext.datasets import normalize_name, parse_label_column
from probtext.datasets.dataset import build_label_matrix
from probtext.datasets.label_cells import format_scalar
from probtext.datasets.labels import Topics
from probtext.settings import Settings

Label = StrictBool | StrictInt | StrictFloat | StrictStr
_Dtype = Literal[
    "bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64",
    "float16", "float32", "float64", "object",
]  # fmt: skip


class TargetFormat(Settings):
    """The form and types of the labels that a model was trained on."""

    form: Literal["labels", "lists", "matrix", "csr_array", "csr_matrix"]
    dtype: _Dtype = "object"
    classes: dict[str, Label] | None = None  # by topic, in column order; None for the topics themselves


class LabelLists(list[list[Any]]):
    """Converts to a one-dimensional array, which `cross_val_predict` can concatenate."""

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.fromiter(self, object, len(self))


class TargetEncoder:
    """Converts between a model's topics and the classes of `y`."""

    def __init__(self, target_format: TargetFormat, topics: Sequence[str]) -> None:
        self._format = target_format
        self._classes: Mapping[str, Any] = target_format.classes or {topic: topic for topic in topics}
        topic_columns = {topic: column for column, topic in enumerate(topics)}
        # A column of an indicator matrix that has no 1 is no topic of the model.
        self._columns = np.array([topic_columns.get(topic, -1) for topic in self._classes])
        self.topics = list(self._classes)
        self.has_single_labels = target_format.form == "labels"
        values = list(self._classes.values())
        if any(isinstance(value, str) for value in values):
            self.classes = np.array(values, object)
        else:
            has_dtype = self.has_single_labels and target_format.dtype != "object"
            self.classes = np.array(values, target_format.dtype if has_dtype else None)

    def select_columns(self, values: NDArray[Any], fill_value: Any) -> NDArray[Any]:
        """[document, class], from [document, topic]."""
        return np.where(self._columns >= 0, values[:, self._columns], fill_value)

    def parse_topics(self, y: Any) -> list[Topics]:
        """The topics in `y`. The columns of an indicator matrix that has no names are the classes."""
        if getattr(y, "shape", ())[1:] == (len(self.topics),) and not hasattr(y, "columns"):
            matrix = y.toarray() if issparse(y) else np.asarray(y)
            if np.isin(matrix, [0, 1]).all():
                return [tuple(compress(self.topics, row)) for row in matrix.tolist()]
        return parse_targets(y)[0]

    def convert_topics(self, document_topics: Sequence[Sequence[str]]) -> Any:
        """Each document's topics, best first, in the form of `y`."""
        if self._format.form == "lists":
            return LabelLists([self._classes[topic] for topic in topics] for topics in document_topics)
        if self.has_single_labels:
            labels = [self._classes[topics[0]] if topics else None for topics in document_topics]
            return np.array(labels, self.classes.dtype if all(document_topics) else object)
        matrix = build_label_matrix(document_topics, self.topics).astype(self._format.dtype)
        return {"csr_array": csr_array, "csr_matrix": csr_matrix}.get(self._format.form, np.asarray)(matrix)


def parse_targets(y: Any) -> tuple[list[Topics], TargetFormat]:
    """Each document's topics, and the format in which predictions are returned."""
    if issparse(y):
        form: Any = "csr_matrix" if isinstance(y, spmatrix) else "csr_array"
        classes: dict[str, Label] = {str(column): column for column in range(y.shape[1])}
        return parse_label_column(y), TargetFormat(form=form, dtype=_get_dtype_name(y), classes=classes)
    if getattr(y, "ndim", 1) == 2 and y.shape[1] == 1:
        y = np.asarray(y)[:, 0]
    if isinstance(y, Iterable) and not isinstance(y, Sized):
        y = list(y)
    topics = parse_label_column(y)
    return topics, _infer_matrix_format(y, topics) or _infer_label_format(y, topics)


def _infer_matrix_format(y: Any, topics: list[Topics]) -> TargetFormat | None:
    with suppress(ValueError, TypeError):  # rows of unequal length, or cells that are not numbers
        matrix = np.asarray(y)
        if matrix.ndim == 2 and matrix.shape[1] > 1 and matrix.dtype.kind != "U":
            names = list(getattr(y, "columns", range(matrix.shape[1])))
            classes = {normalize_name(str(name)): _convert_label(name) for name in names}
            if np.array_equal(build_label_matrix(topics, list(classes)), matrix.astype(float) > 0):
                dtype = _get_dtype_name(matrix if matrix.dtype != object else matrix.astype(int))
                return TargetFormat(form="matrix", dtype=dtype, classes=classes)
    return None


def _infer_label_format(y: Any, topics: list[Topics]) -> TargetFormat:
    if hasattr(y, "columns"):  # several columns of label names
        return TargetFormat(form="lists")
    cells = list(y)
    if any(map(_is_collection, cells)) or any(len(own_topics) > 1 for own_topics in topics):
        items = [item for cell in cells for item in (cell if _is_collection(cell) else [cell])]
        are_integers = all(isinstance(item, Integral | None) and not isinstance(item, bool) for item in items)
        numbers = (
            sorted({int(topic) for own_topics in topics for topic in own_topics}) if are_integers else []
        )
        return TargetFormat(form="lists", classes={str(number): number for number in numbers} or None)
    first_cells = {own[0]: cell for own, cell in zip(topics[::-1], cells[::-1], strict=True) if own}
    classes = {topic: _convert_label(cell) for topic, cell in first_cells.items()}
    ordered = sorted(classes.items(), key=lambda item: (isinstance(item[1], str), item[1]))
    return TargetFormat(form="labels", dtype=_get_dtype_name(np.asarray(y)), classes=dict(ordered))


def _is_collection(cell: object) -> bool:
    return isinstance(cell, Iterable) and not isinstance(cell, str | bytes)


def _convert_label(value: Any) -> Any:
    """A value that JSON can hold."""
    value = value.item() if isinstance(value, np.generic) else value
    return value if type(value) in (bool, int, float, str) else format_scalar(value)


def _get_dtype_name(array: Any) -> Any:
    return array.dtype.name if array.dtype.name in get_args(_Dtype) else "object"
