"""A sentence-transformers model. This module needs the `embeddings` extra."""

import hashlib
from collections.abc import Sequence
from functools import cached_property

import torch
from sentence_transformers import SentenceTransformer
from transformers.utils import logging as transformers_logging

from probtext.arrays import Floats
from probtext.errors import ProbtextError


class SentenceEncoder:
    """With the `device` "auto", sentence-transformers selects a GPU if there is one."""

    def __init__(self, name: str, device: str = "auto") -> None:
        transformers_logging.disable_progress_bar()
        try:
            self._model = SentenceTransformer(
                name, device=None if device == "auto" else device, trust_remote_code=False
            )
        except Exception as error:  # the hub client and the loaders raise many types
            cause = str(error).strip().partition("\n")[0] or type(error).__name__
            raise ProbtextError(f"Cannot load the embedding model {name}: {cause}") from error

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the weights, the vocabulary and the settings, wherever they were loaded from."""
        model = self._model
        digest = hashlib.sha256()
        for tensor in model.state_dict().values():
            digest.update(tensor.cpu().contiguous().reshape(-1).view(torch.uint8).numpy().data)
        pooling_modes = [getattr(module, "pooling_mode", None) for module in model]
        prompt = model.prompts.get(model.default_prompt_name or "")
        vocabulary = sorted(model.tokenizer.get_vocab().items())
        digest.update(ascii([model.max_seq_length, pooling_modes, prompt, vocabulary]).encode())
        return digest.hexdigest()

    def encode(self, texts: Sequence[str]) -> Floats:
        # Tokenizers reject a lone surrogate, which a truncated emoji leaves in JSON.
        valid_texts = [text.encode(errors="ignore").decode() for text in texts]
        vectors: Floats = self._model.encode(valid_texts, show_progress_bar=False)
        return vectors
