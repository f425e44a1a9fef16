"""Where a corpus is, how to read it, and which of its documents to take."""

import datetime
import io
import os
import re
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from probtext.datasets.dates import parse_date
from probtext.datasets.document import normalize_name
from probtext.datasets.registry import FORMATS, NAMED_SOURCES
from probtext.settings import Settings, suggest_choices

DISABLED = "none"  # a value of `label_separator` and `quote_character`
_Text = Annotated[str, Field(min_length=1)]


class CorpusSettings(Settings):
    """`source` is a path, one of NAMED_SOURCES, or "-" for standard input."""

    source: _Text
    within: _Text | None = None
    first: Annotated[int, Field(gt=0)] | None = None
    until: datetime.date | None = None
    split: Literal["train", "test"] | None = None
    input_format: _Text | None = None
    text_column: _Text | tuple[_Text, ...] | None = None
    label_column: _Text | tuple[_Text, ...] | None = None
    id_column: _Text | None = None
    date_column: _Text | None = None
    label_separator: _Text | None = None
    encoding: _Text | None = None
    no_header: bool = False
    quote_character: _Text | None = None
    sheet: _Text | None = None

    @field_validator("source", mode="before")
    @classmethod
    def _convert_path(cls, source: Any) -> Any:
        if not isinstance(source, os.PathLike):
            return source
        path = os.fspath(source)
        return f"./{path}" if path in NAMED_SOURCES else path

    @field_validator("within")
    @classmethod
    def _normalize_topic(cls, topic: str | None) -> str | None:
        return topic and normalize_name(topic)

    @field_validator("until", mode="before")
    @classmethod
    def _parse_date(cls, day: Any) -> Any:
        return None if day is None else parse_date(str(day))

    @field_validator("input_format")
    @classmethod
    def _check_format(cls, name: str | None) -> str | None:
        if name and name.lower() not in FORMATS:
            raise ValueError(f"{name!r} is not a format. {suggest_choices(name, list(FORMATS))}")
        return name and name.lower()

    @field_validator("text_column", "label_column", mode="before")
    @classmethod
    def _convert_column_names(cls, value: Any) -> Any:
        """One name is stored as a string, and several as a tuple."""
        if value is None:
            return None
        names = list(value) if isinstance(value, list | tuple) else [value]
        if not names or not all(isinstance(name, str | int) and name != "" for name in names):
            raise ValueError(f"should be a column name or a list of column names, not {value!r:.60}")
        unique_names = tuple(dict.fromkeys(map(str, names)))
        return unique_names if len(unique_names) > 1 else unique_names[0]

    @field_validator("quote_character")
    @classmethod
    def _check_quote_character(cls, quote: str | None) -> str | None:
        if quote not in (None, DISABLED) and not re.fullmatch(r"[^\w\s,;|]", quote or ""):
            raise ValueError(
                f"should be one punctuation mark that is no delimiter, or none, not {quote!r:.60}"
            )
        return quote

    @field_validator("encoding")
    @classmethod
    def _check_encoding(cls, encoding: str | None) -> str | None:
        try:
            io.TextIOWrapper(io.BytesIO(), encoding or "utf-8")
        except LookupError:
            raise ValueError(f"{encoding!r} is not an encoding. Try utf-8, cp1252 or shift_jis.") from None
        return encoding
