"""Raw text, tokens and svmlight indices have unrelated terms, so a model reads only its own kind."""

import re
from collections.abc import Collection, Iterable, Sequence
from typing import Literal

from probtext.datasets import Document
from probtext.datasets.dataset import Dataset
from probtext.errors import ProbtextError

InputKind = Literal["text", "tokens", "indices"]

_DESCRIPTIONS = {"text": "raw text", "tokens": "tokenised text (LYRL2004)", "indices": "svmlight features"}
_INDEX = re.compile(r"-?[0-9]+")
_NUMBERED_TOKEN = re.compile(r"t[0-9]+")  # the RCV1 sample's terms
_NEVER_A_TOKEN = re.compile(r"the|and|[0-9]+|.*[^\0-\x7f].*")  # LYRL2004 has no stop words or numbers


def get_input_kind(dataset: Dataset) -> InputKind:
    return _classify_tokens(dataset.terms) if dataset.is_tokenized else "text"


def infer_input_kinds(terms: Collection[str]) -> list[InputKind]:
    """What a version 1 model, which does not record it, may have been trained on."""
    if _classify_tokens(terms) == "indices":
        return ["indices"]
    if all(map(_NUMBERED_TOKEN.fullmatch, terms)):
        return ["tokens"]
    return ["text"] if any(map(_NEVER_A_TOKEN.fullmatch, terms)) else ["text", "tokens"]


def check_input_kind(documents: Iterable[Document], accepted_kinds: Sequence[InputKind]) -> None:
    for document in documents:
        if document.counts is None:
            kind: InputKind = "text"
        elif document.counts or accepted_kinds == ["text"]:
            kind = _classify_tokens(document.counts)
        else:
            continue  # an empty row is valid in both tokenised formats
        if kind not in accepted_kinds:
            raise ProbtextError(
                f"The model was trained on {_DESCRIPTIONS[accepted_kinds[0]]}, and document {document.id} "
                f"holds {_DESCRIPTIONS[kind]}. Give documents in the format of the training corpus."
            )


def _classify_tokens(terms: Iterable[str]) -> InputKind:
    return "indices" if all(map(_INDEX.fullmatch, terms)) else "tokens"
