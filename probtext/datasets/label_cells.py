"""One cell of labels: a Python value, or a collection as some program printed it."""

import ast
import json
import re
import warnings
from collections.abc import Iterable, Mapping
from contextlib import suppress
from numbers import Number

# Text that may still hold separators, or the items of a collection.
LabelCell = str | tuple[str, ...]

NUMBER = re.compile(r"[-+]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]{1,3})?")
_WHOLE_FLOAT = re.compile(r"(-?[0-9]++)\.0*+|-?[0-9]\.[0-9]++e\+[0-9]{2}")
_FLAGS = {
    **dict.fromkeys(["1", "+1", "true", "t", "yes", "y", "x", "✓", "✔"], True),
    **dict.fromkeys(["0", "-1", "false", "f", "no", "n", "", "na", "nan", "null", "none"], False),
}
_NAME_KEYS = ("label", "labels", "name", "choices", "uri", "id")
_SCORE_KEYS = {"score", "confidence", "probability", "prob", "value", "weight"}
_NULL_ITEMS = {"None", "NULL", "null", "NA", "nan", "NaN", "<NA>"}
_MAX_PRINTED_LENGTH = 1_000_000

_QUOTED = r"""[ub]?(?:'(?:[^'\\]|\\.|'')*+'|"(?:[^"\\]|\\.|"")*+")"""
_QUOTED_SEQUENCE = re.compile(rf"(?:{_QUOTED}[\s,;|]*+)++", re.DOTALL)
_ITEM = re.compile(rf"[\s,]*+(?:({_QUOTED})[;|]?|([^,]++))", re.DOTALL)
_NUMPY_SCALAR = re.compile(rf"\b(?:np|numpy)\.\w++\(({_QUOTED}|[^()]*+)\)|\bnp\.(True|False)_")
_CONSTRUCTOR = re.compile(
    r"(?:(?:np\.|torch\.)?(?:array|tensor)|Index|c|list|tuple|set|frozenset|dict_keys|ARRAY|Array|List|Set|"
    r"Vector|WrappedArray|ArraySeq)(?:\((.*)\)|(\[.*\]))",
    re.DOTALL,
)
_DTYPE = re.compile(r",\s*+dtype=[^\]]*+\Z")
_EMPTY_R_VECTOR = re.compile(r"(?:character|integer|numeric|logical|factor)\(0\)")
_BRACKETED = re.compile(r"\[([^\[\]]*+)\]|\{([^{}]*+)\}|\(([^()]*+)\)")
_LITERAL_START = re.compile(r"""[\[({]\s*+(?:[\[({]|[ub]?['"])""")
_EMBEDDED_LITERAL = re.compile(r"""[\[{]['"]""")
_SELF_DELIMITED = re.compile(r"<[^<>\s]++>|(?:https?://|__label__)[^\s,;|]++|#[^\W\d][\w-]*+")


def convert_cell(value: object) -> LabelCell:
    """The cell for a value from Python, JSON or Parquet. Raises ValueError for an unsupported structure."""
    if isinstance(value, str):
        return str(value)
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return _convert_mapping(value)
    if not _is_collection(value):
        return format_scalar(value)
    items = list(value)  # type: ignore[call-overload]
    if len(items) == 1 and _is_collection(items[0]):
        cell = convert_cell(items[0])
        if len({bool(NUMBER.fullmatch(item)) for item in cell}) > 1 and not isinstance(items[0], Mapping):
            raise ValueError("holds nested lists")  # one annotated span, such as [[0, 5, "PER"]]
        return cell
    return tuple(label for item in items for label in _convert_item(item))


def format_scalar(value: object) -> str:
    """A cell's value as text: "" for a missing value, and "1" for 1.0."""
    if isinstance(value, str):
        return value
    if isinstance(value, bytes):
        return value.decode()
    if _is_collection(value):
        raise ValueError("should hold text, not a list or an object")
    text = str(value)
    if value is None or text in ("nan", "NaN", "<NA>", "NaT"):
        return ""
    return normalize_number(text) if isinstance(value, Number) else text


def normalize_number(label: str) -> str:
    """Convert 1.0, 1. and 1.000e+00 to 1. Other labels are unchanged."""
    if not (match := _WHOLE_FLOAT.fullmatch(label)):
        return label
    return match[1] or (str(int(float(label))) if float(label).is_integer() else label)


def parse_flag(text: str) -> bool | None:
    """The truth value of an indicator such as 1, 0.0, TRUE or yes, or None if `text` is no indicator."""
    return _FLAGS.get(normalize_number(text.strip()).lower())


def parse_collection(text: str) -> tuple[str, ...] | None:
    """The items of a printed collection, or None if `text` is not certainly one."""
    if len(text) > _MAX_PRINTED_LENGTH:
        raise ValueError(f"is over the limit of {_MAX_PRINTED_LENGTH:,} characters for a cell of labels")
    text = _NUMPY_SCALAR.sub(lambda match: match[1] or match[2] or "", text)
    if _EMPTY_R_VECTOR.fullmatch(text):
        return ()
    if match := _CONSTRUCTOR.fullmatch(text):
        arguments = _DTYPE.sub("", match[2] or match[1]).strip()
        if arguments.startswith(("[", "{", "(")):
            return parse_collection(arguments) or _split_items(arguments[1:-1])
        return _split_items(re.sub(r"\b([0-9]++)L\b(?=,|\Z)", r"\1", arguments))
    if _QUOTED_SEQUENCE.fullmatch(text):
        return _split_items(text)
    if not text.startswith(("[", "{", "(")):
        if _EMBEDDED_LITERAL.search(text):
            raise ValueError("holds a collection in an unknown notation. Write it as a JSON list")
        return None
    if _BRACKETED.fullmatch(text[1:-1]) and text[:2] + text[-2:] == "[[]]" and "," not in text:
        text = text[1:-1]  # a NumPy matrix of one row
    if (cell := _parse_literal(text)) is not None:
        return cell
    unquoted = re.sub(rf"(?<!\\){_QUOTED}", "''", text, flags=re.DOTALL)
    if _BRACKETED.fullmatch(unquoted) and not re.search(r"''\s*+:", unquoted):
        content = text[1:-1]
        is_empty = not content.strip() or (text[0] == "[" and content in _NULL_ITEMS)
        if "''" in unquoted or is_empty or ("," in content and text[0] != "("):
            return _split_items(content)
        return split_numbers(content.replace(",", " ")) if text[0] != "(" or "," in content else None
    if _LITERAL_START.match(text) and "''" in unquoted:
        raise ValueError("starts a list that is incomplete or nested")
    return None


def strip_brackets(text: str) -> str | None:
    """The content of a cell such as [finance], which may be a collection of unquoted items."""
    return text[1:-1] if _BRACKETED.fullmatch(text) else None


def split_numbers(text: str) -> tuple[str, ...] | None:
    """The items of a sequence of numbers or booleans that whitespace separates."""
    items = tuple(text.split())
    if "..." in items:
        raise ValueError("is an array that was printed with an ellipsis, so labels are missing")
    return items if all(NUMBER.fullmatch(item) or item in ("True", "False") for item in items) else None


def split_self_delimited(text: str) -> tuple[str, ...] | None:
    """The items of a sequence of <tags>, URLs, #hashtags or __label__ names."""
    return None if _SELF_DELIMITED.sub("", text).strip() else tuple(_SELF_DELIMITED.findall(text))


def _is_collection(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)


def _convert_item(item: object) -> tuple[str, ...]:
    if isinstance(item, Mapping):
        return _convert_mapping(item)
    if _is_collection(item):
        raise ValueError("holds nested lists")
    return (format_scalar(item),)


def _convert_mapping(mapping: Mapping[object, object]) -> tuple[str, ...]:
    """An object that names labels, such as {"name": "oil"}, or that flags them, such as {"oil": 1}."""
    flags = [None if _is_collection(v) else parse_flag(format_scalar(v)) for v in mapping.values()]
    key: object = next((key for key in _NAME_KEYS if key in mapping), None)
    if None not in flags and not (key and len(mapping) == 1):
        return tuple(format_scalar(name) for name, flag in zip(mapping, flags, strict=True) if flag)
    if key is None and len(mapping) == 1 and not NUMBER.fullmatch(str(*mapping.values())):
        (key,) = mapping
    if key is None or _SCORE_KEYS & (mapping.keys() - {key}):
        raise ValueError('holds objects that are neither names, as {"name": "a"}, nor flags, as {"a": 1}')
    cell = convert_cell(mapping[key])
    return (cell,) if isinstance(cell, str) else cell


def _parse_literal(text: str) -> tuple[str, ...] | None:
    """JSON, or a Python literal with nesting. Python would join NumPy's ['a' 'b'] into one string."""
    value = None
    with suppress(ValueError, RecursionError):
        value = json.loads(text, parse_int=str, parse_float=str)
    if value is None and re.match(r"""[\[({]\s*+[\[({]|\{[^:]*+:""", text):
        value = _evaluate_literal(re.sub(r"'\s++'", "', '", text))
    cell = convert_cell(value)
    return cell if isinstance(cell, tuple) else None


def _evaluate_literal(text: str) -> object:
    with (
        suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError),
        warnings.catch_warnings(action="ignore"),  # for invalid escape sequences
    ):
        return ast.literal_eval(text)
    return None


def _split_items(content: str) -> tuple[str, ...]:
    items: list[str] = []
    for quoted, bare in _ITEM.findall(content):
        if quoted:
            items.append(_unquote_item(quoted))
        elif "..." in bare.split():
            raise ValueError("is an array that was printed with an ellipsis, so labels are missing")
        elif bare.strip() not in _NULL_ITEMS:
            items.append(bare.strip())
    return tuple(items)


def _unquote_item(quoted: str) -> str:
    quote = quoted[-1]
    content = quoted[quoted.index(quote) + 1 : -1]
    if "\\" in content and isinstance(value := _evaluate_literal(quoted), str | bytes):
        return format_scalar(value)
    return content.replace(quote * 2, quote)
