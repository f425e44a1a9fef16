"""A config's `text` section, and a kernel's `features`."""

__lazy_modules__ = ["sklearn.feature_extraction.text"]

import hashlib
import os
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator, model_validator
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from probtext.datasets import iterate_lines
from probtext.datasets.dataset import WORD_VIEW
from probtext.errors import ProbtextError
from probtext.features.tokenizer import TOKENIZER_VERSION, split_words
from probtext.settings import Settings

ENGLISH = "english"
MAX_NGRAM_LENGTH = 10
_TEXT_KEYS = ("numbers", "stem", "stop_words", "log_counts")
_CUTOFFS = {"min_df", "max_df", "max_features"}


def read_stop_words(name_or_path: str | Path, base_directory: Path = Path()) -> tuple[str, ...]:
    """scikit-learn's list for "english", or else the lines of a file, in which # starts a comment."""
    if name_or_path == ENGLISH:
        return tuple(sorted(ENGLISH_STOP_WORDS))
    path = base_directory / Path(name_or_path).expanduser()
    if not path.exists():
        raise ProbtextError(f"The stop list {path} does not exist. Give a file of words, or {ENGLISH}.")
    return tuple(line.partition("#")[0] for _, line in iterate_lines(path))


_StopWords = Annotated[
    tuple[str, ...], BeforeValidator(lambda value: read_stop_words(ENGLISH) if value == ENGLISH else value)
]
_PathText = Annotated[
    str,
    Field(min_length=1),
    BeforeValidator(lambda value: os.fspath(value) if isinstance(value, os.PathLike) else value),
]
_NgramLength = Annotated[int, Field(ge=1, le=MAX_NGRAM_LENGTH)]


class TextSettings(Settings):
    """How text becomes counts. The defaults are the paper's."""

    tokenizer: int = Field(default=TOKENIZER_VERSION, ge=1, le=TOKENIZER_VERSION)
    numbers: bool = True
    stem: bool = True
    stop_words: _StopWords = ()
    log_counts: bool = False

    @field_validator("stop_words")
    @classmethod
    def _tokenize_stop_words(cls, texts: tuple[str, ...], info: ValidationInfo) -> tuple[str, ...]:
        version = info.data.get("tokenizer", TOKENIZER_VERSION)
        return tuple(sorted({word for text in texts for word in split_words(text, version)}))


class FeatureSettings(Settings):
    """The view that a kernel reads. A text setting that is None keeps the value in `TextSettings`."""

    analyzer: Literal["word", "char", "char_wb"] = "word"
    ngram_range: tuple[_NgramLength, _NgramLength] = (1, 1)
    embeddings: _PathText | None = None
    vectors: _PathText | None = None
    max_characters: int | None = Field(default=None, ge=1)
    numbers: bool | None = None
    stem: bool | None = None
    stop_words: _StopWords | None = None
    log_counts: bool | None = None
    min_df: int = Field(default=1, ge=1)
    max_df: float = Field(default=1.0, gt=0, le=1)
    max_features: int | None = Field(default=None, ge=1)

    @model_validator(mode="after")
    def _check_combination(self) -> Self:
        keys = list(self.model_dump(exclude_defaults=True))
        if self.ngram_range[0] > self.ngram_range[1]:
            raise ValueError(f"ngram_range {list(self.ngram_range)} must give the shortest length first")
        if self.is_dense and len(keys) > 1:
            raise ValueError(f"{keys[0]} and {keys[1]} cannot be combined: a dense view has no other key")
        if self.analyzer != "word" and (word_keys := {"numbers", "stem", "stop_words"}.intersection(keys)):
            raise ValueError(f"{min(word_keys)} applies only to the word analyzer")
        return self

    @property
    def is_dense(self) -> bool:
        return bool(self.embeddings or self.vectors)

    @property
    def needs_raw_text(self) -> bool:
        is_word_view = (self.analyzer, self.ngram_range, self.max_characters) == ("word", (1, 1), None)
        return bool(self.embeddings) or not is_word_view

    @property
    def has_cutoffs(self) -> bool:
        return self.min_df > 1 or self.max_df < 1 or self.max_features is not None

    @property
    def view_name(self) -> str:
        """The key in `Dataset.views`. Cut-offs depend on the training part, so they are no part of it."""
        values = self.model_dump(exclude_defaults=True, exclude=_CUTOFFS)
        return ", ".join(_format_setting(*item) for item in values.items()) or WORD_VIEW

    def describe_changes(self) -> list[str]:
        """`key=value` for each setting that is not the default, with no directory in a path."""
        values = self.model_dump(exclude_defaults=True)
        return [_format_setting(k, Path(v).name if self.is_dense else v) for k, v in values.items()]

    def override_text(self, text: TextSettings) -> TextSettings:
        overrides = {key: value for key in _TEXT_KEYS if (value := getattr(self, key)) is not None}
        return TextSettings.parse(text.model_dump() | overrides) if overrides else text


def _format_setting(key: str, value: Any) -> str:
    if key == "ngram_range":
        value = "{}-{}".format(*value)
    elif key == "stop_words" and value:
        value = hashlib.sha256(ascii(value).encode()).hexdigest()[:8]
    return f"{key}={value}"
