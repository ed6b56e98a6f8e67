"""Unit vectors for words and topic names from a pretrained sentence encoder."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from npr_spark.core.images.pretrained import load_pretrained

_TOKENS_AT_ONCE = 512
_MAX_TOKENS = 48


class TextModel(Protocol):
    def words(self) -> list[str]:
        """Words that users may write although no catalog or photo has them yet."""

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """One unit vector for each text."""


class PretrainedTextModel:
    """A mean-pooled Transformers encoder, named by hub id or folder."""

    def __init__(self, name: str) -> None:
        self._tokenize, self._network = load_pretrained(name, "AutoTokenizer")

    def words(self) -> list[str]:
        return sorted(token for token in self._tokenize.get_vocab() if token.isalpha())

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        import torch

        vectors = np.zeros((len(texts), self._network.config.hidden_size), np.float32)
        if not texts:
            return vectors
        tokens = self._tokenize(list(texts), truncation=True, max_length=_MAX_TOKENS).input_ids
        # A batch holds texts of one length in tokens, so nothing is spent on padding.
        lengths = np.array([len(text) for text in tokens])
        for length in np.unique(lengths[lengths > 0]):
            alike = np.flatnonzero(lengths == length)
            for batch in np.array_split(alike, len(alike) * length // _TOKENS_AT_ONCE + 1):
                ids = torch.tensor([tokens[index] for index in batch])
                with torch.inference_mode():
                    pooled = self._network(input_ids=ids).last_hidden_state.sum(1)
                    vectors[batch] = torch.nn.functional.normalize(pooled).numpy()
        return vectors
