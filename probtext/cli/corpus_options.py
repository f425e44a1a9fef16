"""The options of every command that takes a corpus."""

__lazy_modules__ = ["probtext.features"]

from typing import Any

import click

from probtext.cli.option_group import CommandFunction, add_option_group, create_converter
from probtext.datasets.registry import FORMATS
from probtext.features import read_stop_words


def _read_stop_words(name_or_path: str) -> tuple[str, ...]:
    """Passing `read_stop_words` itself to click would resolve its lazy import."""
    return read_stop_words(name_or_path)


# Keyed by the fields of CorpusSettings and TextSettings.
_READING: dict[str, dict[str, Any]] = {
    "within": {"metavar": "TOPIC", "help": "Take only documents with this topic."},
    "first": {"metavar": "N", "type": click.IntRange(min=1), "help": "Take only the first N of them."},
    "until": {"metavar": "DATE", "help": "Take only documents up to and including this day."},
    "split": {"type": click.Choice(["train", "test"]), "help": "Take a ModApte half of Reuters-21578."},
    "input_format": {
        "metavar": "FORMAT",
        "type": click.Choice(list(FORMATS), case_sensitive=False),
        "help": f"The corpus's format, if it is not detected: {', '.join(FORMATS)}.",
    },
    "text_column": {
        "metavar": "NAME",
        "multiple": True,
        "help": "A table's column of text. Repeat it to join columns.  [default: text]",
    },
    "label_column": {
        "metavar": "NAME",
        "multiple": True,
        "help": "A table's column of labels. Repeat it for one 0/1 column per label.  [default: labels]",
    },
    "id_column": {"metavar": "NAME", "help": "A table's column of ids.  [default: id]"},
    "date_column": {"metavar": "NAME", "help": "A table's column of dates, for --until.  [default: date]"},
    "label_separator": {
        "metavar": "TEXT",
        "help": "What separates labels in a cell, or none.  [default: ; or | if used, else ,]",
    },
    "no_header": {"is_flag": True, "help": "The table has no header: columns are numbered from 1."},
    "quote_character": {"metavar": "CHARACTER", "help": 'What quotes a cell, or none.  [default: "]'},
    "sheet": {"metavar": "NAME", "help": "A workbook's sheet, if several have the text column."},
    "encoding": {"metavar": "NAME", "help": "The text's encoding.  [default: detected]"},
}
_TEXT: dict[str, dict[str, Any]] = {
    "numbers": {"is_flag": True, "help": "Count numbers as words.  [default: numbers]"},
    "stem": {"is_flag": True, "help": "Reduce words to their Porter stems.  [default: stem]"},
    "stop_words": {
        "metavar": "FILE",
        "type": click.Path(dir_okay=False),
        "callback": create_converter(_read_stop_words),
        "help": "Leave out the words in this file. Give english for a common list.",
    },
    "log_counts": {"is_flag": True, "help": "Use 1 + log(count) in place of each count."},
}


def add_reading_options(function: CommandFunction) -> CommandFunction:
    """Selection and columns, passed as `corpus_values`."""
    return add_option_group(function, _READING, "corpus_values")


def add_corpus_options(function: CommandFunction) -> CommandFunction:
    """Those of `add_reading_options`, and the text settings, passed as `text_values`."""
    return add_reading_options(add_option_group(function, _TEXT, "text_values"))
