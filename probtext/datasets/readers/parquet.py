"""Parquet files, read in batches of rows."""

import io
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow
from pyarrow import parquet

from probtext.datasets.context import ReaderContext
from probtext.datasets.decoding import MAX_DOCUMENT_CHARACTERS, create_length_error
from probtext.datasets.document import Document
from probtext.datasets.storage import DECOMPRESSORS, format_path, is_pipe, read_bytes
from probtext.datasets.tables.columns import Columns, Row
from probtext.datasets.tables.documents import read_table
from probtext.errors import ProbtextError

_MAX_EXPANSION = 1000  # about gzip's maximum
_MIN_SIZE_LIMIT = 100_000_000
_BYTES_PER_VALUE = 8
_BATCH_ROWS = 256
_BUFFER_BYTES = 1 << 20


def read_corpus(path: Path, context: ReaderContext) -> Iterator[Document]:
    """A pipe or a compressed file is loaded whole, because Parquet's index is at its end."""
    content = read_bytes(path) if is_pipe(path) or path.suffix.lower() in DECOMPRESSORS else None
    return read_table(partial(_iterate_rows, path, content), format_path(path), context)


def _iterate_rows(path: Path, content: bytes | None, context: ReaderContext) -> Iterator[Row]:
    source = format_path(path)
    try:
        with path.open("rb") if content is None else io.BytesIO(content) as file:
            yield from _decode_rows(file, source, context)
    except ProbtextError:
        raise
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
        raise ProbtextError(f"{source} is not a valid Parquet file ({str(error).strip():.200}).") from error


def _decode_rows(file: io.BufferedIOBase, source: str, context: ReaderContext) -> Iterator[Row]:
    size_limit = max(_MIN_SIZE_LIMIT, _MAX_EXPANSION * file.seek(0, io.SEEK_END))
    metadata = parquet.read_metadata(file)
    header = metadata.schema.to_arrow_schema().names
    columns = Columns(header, context, source, "schema")
    names = [header[index] for index in columns.used_indices]
    _check_size(_compute_stored_size(metadata, names), size_limit, source)

    # Read as dictionaries, a long value that many rows repeat is expanded one row at a time.
    leaves = [metadata.schema.column(index).path for index in range(metadata.num_columns)]
    reader = parquet.ParquetFile(
        file, metadata=metadata, read_dictionary=leaves, buffer_size=_BUFFER_BYTES, pre_buffer=False
    )
    cells: list[object] = [None] * len(header)
    row_count = size = 0
    for batch in reader.iter_batches(_BATCH_ROWS, columns=names, use_threads=False):
        batch.validate(full=False)
        for scalars in zip(*(batch.column(name) for name in names), strict=True):
            row_count += 1
            for index, scalar in zip(columns.used_indices, scalars, strict=True):
                cells[index], length = _convert_scalar(scalar, f"{source}, row {row_count}")
                size += length
            _check_size(size, size_limit, source)
            yield columns.create_row(cells, f"row {row_count}")


def _convert_scalar(scalar: Any, location: str) -> tuple[object, int]:
    """The Python value and its length in characters, which is checked as each item is expanded."""
    value: Any
    length = 0
    if (
        isinstance(scalar, pyarrow.ListScalar)
        and not isinstance(scalar, pyarrow.MapScalar)
        and scalar.is_valid
    ):
        value = []
        for item_scalar in scalar.values:
            item, item_length = _convert_scalar(item_scalar, location)
            value.append(item)
            if (length := length + item_length) > MAX_DOCUMENT_CHARACTERS:
                break
    else:
        value = scalar.as_py(maps_as_pydicts="lossy")
        length = len(value) if isinstance(value, str | bytes) else _BYTES_PER_VALUE
    if length > MAX_DOCUMENT_CHARACTERS:
        raise create_length_error(location)
    return value, length


def _compute_stored_size(metadata: Any, names: list[str]) -> int:
    groups = (metadata.row_group(index) for index in range(metadata.num_row_groups))
    chunks = (group.column(index) for group in groups for index in range(group.num_columns))
    return sum(
        chunk.total_uncompressed_size + _BYTES_PER_VALUE * chunk.num_values
        for chunk in chunks
        if any(f"{chunk.path_in_schema}.".startswith(f"{name}.") for name in names)
    )


def _check_size(size: int, size_limit: int, source: str) -> None:
    if size > size_limit:
        raise ProbtextError(
            f"{source} expands to over the limit of {size_limit // 10**6:,} MB for a Parquet file of its "
            "size. Save it as JSON Lines."
        )
