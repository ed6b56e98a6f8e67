"""Unit vectors for words and topic names from a pretrained sentence encoder."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from npr_spark.core.images.pretrained import load_pretrained

_BATCH_SIZE = 256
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

        vectors = np.empty((len(texts), self._network.config.hidden_size), np.float32)
        # Texts of one length share a batch, so that little is spent on padding.
        order = np.argsort([len(text) for text in texts], kind="stable")
        for start in range(0, len(texts), _BATCH_SIZE):
            batch = order[start : start + _BATCH_SIZE]
            tokens = self._tokenize(
                [texts[index] for index in batch],
                padding=True,
                truncation=True,
                max_length=_MAX_TOKENS,
                return_tensors="pt",
            )
            with torch.inference_mode():
                states = self._network(**tokens).last_hidden_state
                pooled = (states * tokens.attention_mask.unsqueeze(-1)).sum(1)
                vectors[batch] = torch.nn.functional.normalize(pooled).numpy()
        return vectors
