"""Format detection: by suffix, then by content."""

import re
from contextlib import suppress
from itertools import islice
from pathlib import Path

from probtext.datasets.decoding import iterate_lines
from probtext.datasets.registry import COLUMN_KEYS, FORMATS, NAMED_SOURCES
from probtext.datasets.settings import CorpusSettings
from probtext.datasets.storage import (
    DECOMPRESSORS,
    TAR_SUFFIXES,
    is_pipe,
    iterate_files,
    iterate_members,
    open_binary,
)
from probtext.datasets.tables.columns import count_matching_columns
from probtext.datasets.tables.delimited import DELIMITERS
from probtext.errors import ProbtextError

_FORMAT_BY_SUFFIX = {suffix: name for name, entry in FORMATS.items() for suffix in entry.suffixes}
_UNSUPPORTED_SUFFIXES = {
    "Convert it to CSV, JSON Lines or Parquet or, if it is one document, give `input_format` text": (
        ".arff .arrow .avro .conll .conllu .db .dta .duckdb .feather .h5 .hdf5 .mat .npy .npz .numbers .orc "
        ".pickle .pkl .rda .rdata .rds .sas7bdat .sav .spacy .sql .sqlite .sqlite3 .tfrecord .xml .yaml .yml"
    ),
    "Save it as plain text": ".doc .docx .epub .odt .pages .pdf .pptx .rtf",
    "Decompress it": ".7z .br .lz4 .rar .zst",
}
_RCV1_FILE = re.compile(r"newsML\.xml\Z|(?:\A|/)199[67][0-9]{4}\.zip\Z", re.IGNORECASE)
_LYRL2004_SUFFIXES = (".dat.gz", ".qrels.gz", ".qrels")
_INLINE_LABEL = re.compile(
    r"^(?:[-+]?[0-9]++|\w++:\w++)(?= [^\W\d])|@\w++$"
)  # "1 Good", "NUM:date When", "…@good"
_SHARD_NAME = re.compile(r"\.(?:csv|tsv|jsonl|parquet)(?:\.gz)?\Z", re.IGNORECASE)
_MAGIC_LENGTH = 8
_SAMPLE_LINE_COUNT = 30
_SAMPLE_LINE_LENGTH = 100_000
_MAX_SPLIT_FILE_COUNT = 20


def detect_format(settings: CorpusSettings) -> str:
    """The key in FORMATS for the path in `settings`."""
    path = Path(settings.source)
    if is_pipe(path):
        return settings.input_format or _FORMAT_BY_SUFFIX.get(path.suffix.lower(), "lines")
    if not path.exists():
        raise ProbtextError(
            f"{path} does not exist. A corpus is a path, or one of {', '.join(NAMED_SOURCES)}."
        )
    if settings.input_format:
        return settings.input_format
    if path.is_dir():
        return _detect_directory_format(path)
    if path.name.lower().endswith((*TAR_SUFFIXES, ".zip")):
        return _detect_archive_format(path)
    return _detect_file_format(path, settings)


def _detect_directory_format(directory: Path) -> str:
    names = []
    for name in iterate_files(directory):
        if _RCV1_FILE.search(name):
            return "rcv1"
        if name.endswith(_LYRL2004_SUFFIXES):
            return "lyrl2004"
        if name.lower().endswith((".sgm", "reuters21578.tar.gz")) and "/" not in name:
            return "reuters21578"
        names.append(name)
    if len(names) <= _MAX_SPLIT_FILE_COUNT:  # such as train.csv, test.csv and a README
        corpus_names = [name for name in names if _is_corpus_file(directory / name)]
    else:
        corpus_names = [name for name in names if _SHARD_NAME.search(name)]
    if corpus_names and 2 * len(corpus_names) >= len(names):
        raise ProbtextError(
            f"{directory} holds corpus files, such as {corpus_names[0]}. Give one of them or, to read "
            "each file as one document, give `input_format` folder."
        )
    return "folder"


def _is_corpus_file(path: Path) -> bool:
    with suppress(ProbtextError):  # the directory reader reports a file that it cannot read
        return path.is_file() and _detect_file_format(path, CorpusSettings(source=str(path))) != "text"
    return False


def _detect_archive_format(archive: Path) -> str:
    for member in iterate_members(archive):
        if member.location.lower().endswith("newsml.xml"):
            return "rcv1"
        if member.location.lower().endswith((".sgm", "reuters21578.tar.gz")):
            return "reuters21578"
    raise ProbtextError(f"{archive} holds neither RCV1 nor Reuters-21578. Unpack it and give what is inside.")


def _detect_file_format(path: Path, settings: CorpusSettings) -> str:
    suffix = (path.with_suffix("") if path.suffix.lower() in DECOMPRESSORS else path).suffix.lower()
    if _RCV1_FILE.search(path.name):
        return "rcv1"
    _check_suffix(path, suffix)
    with open_binary(path) as file:
        start = file.read(_MAGIC_LENGTH)
    for name, entry in FORMATS.items():
        if entry.magic and start.startswith(entry.magic):
            return name
    return _FORMAT_BY_SUFFIX.get(suffix) or _detect_text_format(path, suffix, settings)


def _detect_text_format(path: Path, suffix: str, settings: CorpusSettings) -> str:
    lines = [
        line[:_SAMPLE_LINE_LENGTH]
        for _, line in islice(iterate_lines(path, settings.encoding, split_long=True), _SAMPLE_LINE_COUNT)
        if line.strip() and line[0] != "#"
    ]
    sample = "".join(lines)
    if suffix == ".qrels" or sample.startswith(".I "):
        raise ProbtextError(f"{path} is one of the LYRL2004 files. Give the directory that holds them all.")
    if re.search(r"(?im)^@relation\s", sample):
        _check_suffix(path, ".arff")
    for name, entry in FORMATS.items():
        if entry.signature and re.search(entry.signature, sample):
            return name
    if table_format := _detect_table_format(lines, settings):
        return table_format
    if _has_inline_labels(lines):
        raise ProbtextError(
            f"{path} seems to have a label on each line, in an unknown format. Convert it to CSV or, if it "
            "has no labels, give `input_format` text or lines."
        )
    return "text"


def _check_suffix(path: Path, suffix: str) -> None:
    for advice, suffixes in _UNSUPPORTED_SUFFIXES.items():
        if suffix in suffixes.split():
            raise ProbtextError(f"{path}: the {suffix[1:].upper()} format is not supported. {advice}.")


def _detect_table_format(lines: list[str], settings: CorpusSettings) -> str | None:
    """A table has a header with a text column and another known column, or a column of repeated labels."""
    for delimiter in sorted(DELIMITERS, key=lambda delimiter: delimiter != "\t"):
        rows = [[cell.strip(' "\n') for cell in line.split(delimiter)] for line in lines]
        has_header = any(count_matching_columns(row, settings) > 1 for row in rows)
        if has_header or _has_label_column(rows, delimiter):
            return "tsv" if delimiter == "\t" else "csv"
    if settings.no_header or any(getattr(settings, key) for key in COLUMN_KEYS):
        return "tsv" if all("\t" in line for line in lines) else "csv"
    return None


def _has_label_column(rows: list[list[str]], delimiter: str) -> bool:
    if len(rows) < 2 or min(map(len, rows)) < 2:
        return False
    if delimiter == "\t" and len(set(map(len, rows))) == 1 and all(row[0] for row in rows):
        return True
    return any(_is_categorical([row[index] for row in rows]) for index in (0, -1))


def _has_inline_labels(lines: list[str]) -> bool:
    matches = (_INLINE_LABEL.search(line) for line in lines)
    return _is_categorical([match[0] if match else "" for match in matches])


def _is_categorical(values: list[str]) -> bool:
    """Whether `values` are single words that repeat, as class labels do."""
    is_word = re.compile(r"\S{1,40}(?<![.!?])").fullmatch
    return len(values) > 1 and len(set(values)) <= 0.75 * len(values) and all(map(is_word, values))
