"""Building a model from a file's contents. Compiled code checks no bounds, so everything is checked here."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from probtext.errors import ProbtextError
from probtext.features.settings import FeatureSettings
from probtext.features.statistics import TermStatistics
from probtext.kernels import KERNELS, BaseKernel, create_kernel
from probtext.tagger.model import WORD_FEATURES, Model
from probtext.tagger.model_header import Header
from probtext.tagger.scoring import list_scored_views
from probtext.tagger.targets import TargetEncoder
from probtext.tagger.views import FittedView

_REQUIRED_TEXT_KEYS = {"tokenizer", "numbers", "stem", "stop_words", "log_counts"}
_MIN_COUNT = 1e-37
_MAX_MAGNITUDE = 1e20  # sums of these stay finite

type _NamedArrays = Iterator[tuple[str, NDArray[Any]]]


class InvalidModelError(Exception):
    pass


def check_condition(condition: object, message: str) -> None:
    if not condition:
        raise InvalidModelError(message)


def build_model(header: Header, named_arrays: Iterable[tuple[str, NDArray[Any]]]) -> Model:
    """`named_arrays` follows `header.list_arrays()`."""
    arrays, kernel = iter(named_arrays), _build_kernel(header.kernel)
    check_condition(header.text.model_fields_set >= _REQUIRED_TEXT_KEYS, "a text setting is missing")
    _check_topics(header)
    views = _build_views(header, arrays)
    check_condition(views.keys() >= {WORD_FEATURES, *list_scored_views(kernel)}, "a view is missing")
    coefficients = _take_sparse_matrix(arrays, len(header.support_ids), -_MAX_MAGNITUDE)
    offsets = _take_array(arrays)
    keyword_weights = {
        view.features: _take_sparse_matrix(arrays, len(view.terms), -_MAX_MAGNITUDE)
        for view in header.sparse_views
        if view.keyword_entries is not None
    }
    stored_weights = {
        entry.linear_part: _take_array(arrays).reshape(entry.rows, len(header.topics))
        for entry in header.weights
    }
    model = Model(
        text=header.text,
        input_kinds=header.input_kinds,
        kernel=kernel,
        C=header.C,
        topics=header.topics,
        topics_per_document=header.topics_per_document,
        training_document_count=header.training_documents,
        views=views,
        support_ids=header.support_ids,
        coefficients=coefficients,
        offsets=offsets,
        calibration=header.calibration,
        expected_micro_f1=header.expected_micro_f1,
        expected_macro_f1=header.expected_macro_f1,
        target_format=header.target_format,
        competition=header.competition,
        keyword_weights=keyword_weights,
        stored_weights=stored_weights,
    )
    shapes = {index: part.weights_shape for index, part in enumerate(model.scorer.linear_parts)}
    check_condition(
        all(shapes.get(index) == weights.shape for index, weights in stored_weights.items()),
        "the weights do not match the kernel",
    )
    return model


def _build_kernel(entry: dict[str, Any]) -> BaseKernel:
    """A parameter that is newer than the file takes its default, which must keep the earlier behaviour."""
    _check_kernel_entry(entry)
    try:
        kernel = create_kernel(entry)
    except ProbtextError as error:
        raise InvalidModelError(f"{error!s:.200}") from None
    check_condition(
        not any("labels" in part.find_dependencies() for part in kernel.get_parts()), "it uses labels"
    )
    return kernel


def _check_kernel_entry(entry: Any) -> None:
    """`create_kernel` would import a plug-in, and matches keys in any letter case."""
    check_condition(isinstance(entry, dict) and all(map(str.islower, entry)), "a kernel entry is malformed")
    check_condition("tune" not in entry, "a kernel has parameters to tune")
    check_condition(entry.get("name") in list(KERNELS), f"{entry.get('name')!r:.60} is not a built-in kernel")
    check_condition(isinstance(parts := entry.get("kernels", []), list), "a kernel entry is malformed")
    for part in parts:
        _check_kernel_entry(part)


def _check_topics(header: Header) -> None:
    check_condition(len(set(header.topics)) == len(header.topics), "a topic is repeated")
    if header.calibration:
        check_condition(
            len(header.calibration.priors) == len(header.topics), "the priors do not match the topics"
        )
    if header.competition:
        check_condition(
            len(header.competition.thresholds) == len(header.topics), "the thresholds do not match the topics"
        )
    try:
        encoder = TargetEncoder(header.target_format, header.topics)
    except (OverflowError, ValueError):
        raise InvalidModelError("the classes do not match their dtype") from None
    check_condition(set(encoder.topics).issuperset(header.topics), "a topic has no class")


def _build_views(header: Header, arrays: _NamedArrays) -> dict[FeatureSettings, FittedView]:
    views, document_count = {}, header.training_documents
    for sparse in header.sparse_views:
        settings = sparse.features
        check_condition(not settings.is_dense, "a dense view has counts")
        frequencies = _take_array(arrays, 1, document_count)
        statistics = TermStatistics(document_count, frequencies, sparse.mean_length, settings.has_cutoffs)
        counts = _take_sparse_matrix(arrays, len(sparse.terms), _MIN_COUNT)
        views[settings] = view = FittedView(settings, header.text, counts, sparse.terms, statistics)
        check_condition(len(view.columns) == len(view.terms), "a term is repeated")
    for dense in header.dense_views:
        check_condition(dense.features.embeddings, "a dense view names no embedding model")
        vectors = _take_array(arrays, -1, 1).reshape(-1, dense.dimensions)
        views[dense.features] = FittedView(dense.features, header.text, vectors, [], None, dense.encoder)
    return views


def _take_sparse_matrix(arrays: _NamedArrays, column_count: int, min_value: float) -> csr_array:
    lengths, columns = _take_array(arrays, 0, column_count), _take_array(arrays, 0, column_count - 1)
    values = _take_array(arrays, min_value)
    check_condition(
        lengths.sum(dtype=np.int64) == len(columns), "a sparse matrix's row lengths do not add up"
    )
    row_starts = np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32)
    matrix = csr_array((values, columns, row_starts), shape=(len(lengths), column_count))
    check_condition(matrix.has_canonical_format, "a sparse matrix's columns are out of order")
    return matrix


def _take_array(
    arrays: _NamedArrays, minimum: float = -_MAX_MAGNITUDE, maximum: float = _MAX_MAGNITUDE
) -> NDArray[Any]:
    name, array = next(arrays)
    check_condition(
        not array.size or minimum <= array.min() <= array.max() <= maximum, f"the {name} are out of range"
    )
    return array
