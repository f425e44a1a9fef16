"""Splitting text into words, and stemming them."""

__lazy_modules__ = ["regex"]

import unicodedata
from functools import cache, lru_cache
from itertools import pairwise

import regex

from probtext.features.porter import compute_porter_stem

TOKENIZER_VERSION = 2  # stored models and runs name the version that counted their text
_MAX_STEMMED_LENGTH = 100  # a longer token is not a word
_ASCII_WORD_TABLE = {code: chr(code).lower() if chr(code).isalnum() else " " for code in range(128)}

_IDEOGRAPH = r"[\p{Han}\p{Hiragana}\p{Katakana}ーｰ]"
_UNSPACED_LETTER = r"[[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]&&\p{L}]"
_UNSPACED_CHARACTER = rf"{_UNSPACED_LETTER}\p{{M}}*"
_FORMAT_CHARACTER = r"[\p{Cf}--\u200b]"  # the zero-width space does separate words


@lru_cache(maxsize=2)  # each view of a document asks for the same words
def split_words(text: str, version: int = TOKENIZER_VERSION) -> list[str]:
    """Lower-case runs of letters, marks and digits. A Han or kana character is a word by itself.

    From version 2, format characters are ignored, and a run of Thai, Lao, Khmer or Burmese gives its
    overlapping pairs of characters.
    """
    if text.isascii():  # the same words, several times as fast
        return text.translate(_ASCII_WORD_TABLE).split()
    text = normalize_text(text, version)
    if version == 1 or not _compile_pattern(_UNSPACED_LETTER).search(text):
        return _find_spaced_words(text)
    words = []
    for index, segment in enumerate(_compile_pattern(f"((?:{_UNSPACED_CHARACTER})+)").split(text)):
        words += _find_character_pairs(segment) if index % 2 else _find_spaced_words(segment)
    return words


def normalize_text(text: str, version: int = TOKENIZER_VERSION) -> str:
    if version > 1 and not text.isascii():
        text = _compile_pattern(_FORMAT_CHARACTER).sub("", text)
    return unicodedata.normalize("NFC", text.lower())


@lru_cache(maxsize=2**15)
def stem_word(word: str) -> str:
    return compute_porter_stem(word) if len(word) <= _MAX_STEMMED_LENGTH else word


def _find_spaced_words(text: str) -> list[str]:
    run = rf"[[\p{{L}}\p{{Nd}}]--{_IDEOGRAPH}][[\p{{L}}\p{{M}}\p{{Nd}}]--{_IDEOGRAPH}]*"
    words: list[str] = _compile_pattern(rf"{run}|{_IDEOGRAPH}\p{{M}}*").findall(text)
    return words


def _find_character_pairs(run: str) -> list[str]:
    return list(map("".join, pairwise(_compile_pattern(_UNSPACED_CHARACTER).findall(run)))) or [run]


@cache
def _compile_pattern(pattern: str) -> "regex.Pattern[str]":
    return regex.compile(pattern, regex.VERSION1)
