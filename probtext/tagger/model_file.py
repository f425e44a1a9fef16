"""The model file: a line with its version, then a gzip stream of one line of JSON and some arrays.

It is a released format, which docs/model-file.md describes. A change to it, or to how a model's text is
counted or scored, takes a new VERSION.
"""

import gzip
import re
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError
from scipy.sparse import csr_array

from probtext.errors import ProbtextError
from probtext.files import check_replaceable, open_atomically
from probtext.kernels import BaseKernel, export_kernel
from probtext.kernels.registry import list_plugin_parts
from probtext.resources import format_size, resolve_job_count
from probtext.tagger.model import Model
from probtext.tagger.model_header import (
    DenseViewHeader,
    Header,
    Layout,
    SparseViewHeader,
    Version1Header,
    WeightsHeader,
)
from probtext.tagger.model_validation import InvalidModelError, build_model, check_condition

VERSION = 2
MAX_HEADER_BYTES = 512 * 2**20
MAX_ARRAY_BYTES = 16 * 2**30
MAX_COMPRESSED_BYTES = 32 * 2**20  # larger arrays go in gzip's stored blocks, which are far faster

_MAGIC = b"probtext model "
_FIRST_LINE = re.compile(re.escape(_MAGIC) + rb"([1-9][0-9]{0,8})\n")
_CHUNK_BYTES = 2**20


class _SizeLimitError(Exception):
    pass


def check_savable(kernels: Iterable[BaseKernel]) -> None:
    if plugins := [part for kernel in kernels for part in list_plugin_parts(kernel)]:
        raise ProbtextError(
            f"A model file holds no code, so it cannot hold the plug-in kernel {plugins[0].label}. "
            "Use built-in kernels, or fit and use a Tagger in Python without saving it."
        )


def check_model_destination(path: Path) -> None:
    check_replaceable(path, lambda file: file.read(len(_MAGIC)) == _MAGIC, "a model")


def save_model(model: Model, path: Path, jobs: int | None = None) -> None:
    check_savable([model.kernel])
    check_model_destination(path)
    header = _create_header(model)
    line, layout = header.model_dump_json().encode() + b"\n", header.list_arrays()
    try:
        _check_header_size(line)
        compression_level = 1 if _check_array_size(layout) <= MAX_COMPRESSED_BYTES else 0
    except _SizeLimitError as error:
        raise ProbtextError(f"Cannot write {path}: {error}. Train on fewer documents.") from None
    with open_atomically(path) as file:
        file.write(b"%s%d\n" % (_MAGIC, VERSION))
        with gzip.GzipFile("", "wb", compression_level, file, mtime=0) as stream:
            stream.write(line)
            for array, (_, dtype, _) in zip(_iterate_arrays(model, header, jobs), layout, strict=True):
                for chunk in _split_into_chunks(np.ascontiguousarray(array, dtype)):
                    stream.write(chunk)


def load_model(path: Path, embeddings: str | None = None) -> Model:
    """`embeddings` is another name or directory of the embedding model that the file names."""
    try:
        with path.open("rb") as file:
            model = build_model(*_read_contents(file, _read_version(file, path)))
    except _SizeLimitError as error:
        raise ProbtextError(f"{path} is too large to be a model: {error}.") from None
    except (InvalidModelError, gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise ProbtextError(f"{path} is damaged ({error}). Copy it again, or train it again.") from None
    except OSError as error:
        raise ProbtextError(f"Cannot read the model {path}: {error.strerror}.") from None
    return model if embeddings is None else model.relocate_encoder(embeddings)


def _create_header(model: Model) -> Header:
    views = model.views.values()
    keyword_counts = {settings: matrix.nnz for settings, matrix in model.keyword_weights.items()}
    return Header(
        kernel=export_kernel(model.kernel),
        C=model.C,
        text=model.text,
        input_kinds=model.input_kinds,
        topics_per_document=model.topics_per_document,
        calibration=model.calibration,
        competition=model.competition,
        target_format=model.target_format,
        expected_micro_f1=model.expected_micro_f1,
        expected_macro_f1=model.expected_macro_f1,
        training_documents=model.training_document_count,
        coefficient_entries=model.coefficients.nnz,
        topics=model.topics,
        support_ids=model.support_ids,
        weights=[
            WeightsHeader.parse(
                {"linear_part": i, "dtype": part.weights_dtype.str, "rows": part.weights_shape[0]}
            )
            for i, part in enumerate(model.scorer.linear_parts)
            if part.is_compact
        ],
        sparse_views=[
            SparseViewHeader(
                features=view.settings,
                mean_length=view.statistics.mean_length,
                count_entries=view.matrix.nnz,
                keyword_entries=keyword_counts.get(view.settings),
                terms=view.terms,
            )
            for view in views
            if view.statistics
        ],
        dense_views=[
            DenseViewHeader(features=view.settings, encoder=view.encoder, dimensions=view.matrix.shape[1])
            for view in views
            if view.encoder
        ],
    )


def _iterate_arrays(model: Model, header: Header, jobs: int | None) -> Iterator[NDArray[Any]]:
    for view in model.views.values():
        if view.statistics:
            yield from (view.statistics.document_frequencies, *_list_sparse_arrays(view.matrix))
    yield from (view.matrix for view in model.views.values() if view.encoder)
    yield from (*_list_sparse_arrays(model.coefficients), model.offsets)
    for settings in filter(model.keyword_weights.__contains__, model.views):
        yield from _list_sparse_arrays(model.keyword_weights[settings])
    yield from (model.scorer.get_weights(w.linear_part, resolve_job_count(jobs)) for w in header.weights)


def _list_sparse_arrays(matrix: csr_array) -> list[NDArray[Any]]:
    return [np.diff(matrix.indptr), matrix.indices, matrix.data]


def _split_into_chunks(array: NDArray[Any]) -> Iterator[memoryview]:
    """gzip copies what one call reads or writes."""
    buffer = array.reshape(-1).view(np.uint8).data
    return (buffer[start : start + _CHUNK_BYTES] for start in range(0, len(buffer), _CHUNK_BYTES))


def _read_version(file: BinaryIO, path: Path) -> int:
    first_line = _FIRST_LINE.fullmatch(file.readline(2 * len(_MAGIC)))
    if not first_line:
        raise ProbtextError(f"{path} is not a probtext model. Give a file that probtext train wrote.")
    if (version := int(first_line[1])) > VERSION:
        raise ProbtextError(
            f"{path} is a model of format {version}, newer than this probtext reads (format {VERSION}). "
            "Upgrade probtext."
        )
    return version


def _read_contents(file: BinaryIO, version: int) -> tuple[Header, list[tuple[str, NDArray[Any]]]]:
    with gzip.GzipFile(fileobj=file) as stream:
        line = stream.readline(MAX_HEADER_BYTES + 1)
        _check_header_size(line)
        header = _parse_header(line, version)
        _check_array_size(layout := header.list_arrays())
        arrays = []
        for name, dtype, length in layout:
            arrays.append((name, array := np.empty(length, dtype)))
            for chunk in _split_into_chunks(array):
                check_condition(stream.readinto(chunk) == len(chunk), f"it ends within the {name}")
        # Reaching the end tests gzip's checksum.
        check_condition(not stream.read(1), "it has data after its end")
    return header, arrays


def _parse_header(line: bytes, version: int) -> Header:
    try:
        if version == 1:
            return Version1Header.model_validate_json(line).convert_to_version_2()
        return Header.model_validate_json(line)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        raise InvalidModelError(
            f"{'.'.join(map(str, first['loc'])) or 'header':.60}: {first['msg']}"
        ) from None


def _check_header_size(line: bytes) -> None:
    if len(line) > MAX_HEADER_BYTES:
        raise _SizeLimitError(f"its terms, topics and ids take over {format_size(MAX_HEADER_BYTES)}")


def _check_array_size(layout: Layout) -> int:
    """Returns the arrays' total bytes."""
    byte_count = sum(dtype.itemsize * length for _, dtype, length in layout)
    if byte_count > MAX_ARRAY_BYTES:
        raise _SizeLimitError(f"its arrays take over {format_size(MAX_ARRAY_BYTES)}")
    return byte_count
