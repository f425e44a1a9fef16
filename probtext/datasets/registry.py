"""The corpus formats and the named corpora. Readers are named as strings, so that none is imported early."""

from typing import NamedTuple

STDIN = "-"


class Format(NamedTuple):
    """`reader` is "module:function" under `readers`, and takes a path and a ReaderContext."""

    reader: str
    keys: tuple[str, ...] = ()  # the CorpusSettings keys that apply, besides `within` and `first`
    suffixes: tuple[str, ...] = ()
    signature: str | None = None  # a pattern for the first lines of a file whose suffix is unknown
    magic: bytes | None = None  # the first bytes of a binary format, which override the suffix
    is_ordered_by_id: bool = False


class NamedCorpus(NamedTuple):
    """`reader` takes only a ReaderContext."""

    title: str
    reader: str
    keys: tuple[str, ...] = ()
    is_ordered_by_id: bool = False


COLUMN_KEYS = ("text_column", "label_column", "id_column", "date_column")
TABLE_KEYS = (*COLUMN_KEYS, "label_separator", "until")
_TEXT = ("encoding",)
_DELIMITED = (*TABLE_KEYS, *_TEXT, "no_header", "quote_character")
_WORKBOOK = (*TABLE_KEYS, "no_header", "sheet")
_JSON_START = r'\A\s*+(?:\[\s*+)?\{\s*+"'
_FASTTEXT_LINE = r"(?m)^__label__\S|\s__label__\S++[ \t]*+$"
_SVMLIGHT_ROW = (
    r"\A(?:[-+., \t0-9]*+\n)*+(?:[-+., \t0-9]*|[\w,.-]++ *)[ \t]"  # rows with no features, then labels
    r"(?:(?:qid|sid|cost|[0-9]++):[-+.eE0-9]++[ \t]*+)++(?:#.*)?(?:\n|\Z)"
)

FORMATS = {
    "csv": Format("delimited:read_csv", _DELIMITED, (".csv", ".psv")),
    "tsv": Format("delimited:read_tsv", _DELIMITED, (".tsv", ".tab")),
    "jsonl": Format("json_records:read_corpus", (*TABLE_KEYS, *_TEXT), (".jsonl", ".ndjson")),
    "json": Format("json_records:read_corpus", (*TABLE_KEYS, *_TEXT), (".json",), _JSON_START),
    "parquet": Format("parquet:read_corpus", TABLE_KEYS, (".parquet", ".pq"), magic=b"PAR1"),
    "excel": Format(
        "workbook:read_corpus", _WORKBOOK, (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), magic=b"PK\x03\x04"
    ),
    "fasttext": Format("fasttext:read_corpus", _TEXT, (".ft", ".fasttext"), _FASTTEXT_LINE),
    "svmlight": Format("svmlight:read_corpus", _TEXT, (".svm", ".svmlight", ".libsvm"), _SVMLIGHT_ROW),
    "lines": Format("plain:read_lines", _TEXT),
    "text": Format("plain:read_file", _TEXT),
    "folder": Format("plain:read_directory", _TEXT),
    "rcv1": Format("rcv1:read_corpus", ("until",), is_ordered_by_id=True),
    "lyrl2004": Format("lyrl2004:read_corpus", is_ordered_by_id=True),
    "reuters21578": Format("reuters21578:read_corpus", ("until", "split"), (".sgm",)),
}
NAMED_CORPORA = {
    "rcv1": NamedCorpus("RCV1-v2 (LYRL2004 tokens)", "lyrl2004:read_download", is_ordered_by_id=True),
    "reuters21578": NamedCorpus("Reuters-21578", "reuters21578:read_download", FORMATS["reuters21578"].keys),
    "demo": NamedCorpus("demo (SciPy docstrings)", "demo:read_corpus"),
}
NAMED_SOURCES = tuple(NAMED_CORPORA)
