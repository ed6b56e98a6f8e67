"""Unit vectors for words and topic names from a pretrained sentence encoder."""

from collections.abc import Sequence
from functools import cached_property
from itertools import chain
from typing import Protocol

import numpy as np

from npr_spark.core.arrays import unit_rows
from npr_spark.core.pretrained import load_pretrained
from npr_spark.products.matrices import Floats, from_entries

_TOKENS_PER_BATCH = 512
_MAX_TOKENS = 48
#: How SentencePiece marks a token that begins a word.
_WORD_START = "\u2581"


class TextModel(Protocol):
    """What a product model asks of a sentence encoder."""

    def words(self) -> list[str]:
        """Return the words that users may write although no catalog or photo has them yet."""

    def embed(self, texts: Sequence[str]) -> Floats:
        """Return one unit vector for each text."""

    def embed_static(self, texts: Sequence[str]) -> Floats:
        """Return rough unit vectors that cost far less than `embed`, in a space of their own."""


class PretrainedTextModel:
    """A mean-pooled Transformers encoder, named by hub id or folder."""

    def __init__(self, name: str) -> None:
        self._tokenize, self._network = load_pretrained(name, "AutoTokenizer")

    def words(self) -> list[str]:
        """Return the tokens that are whole words in lower case."""
        return sorted(self._whole_words)

    def embed(self, texts: Sequence[str]) -> Floats:
        import torch

        vectors = np.zeros((len(texts), self._network.config.hidden_size), np.float32)
        if not texts:
            return vectors
        cased = self._in_known_case(texts)
        tokens = self._tokenize(cased, truncation=True, max_length=_MAX_TOKENS).input_ids
        # A batch holds texts of one length in tokens, so nothing is spent on padding.
        lengths = np.array([len(text) for text in tokens])
        with torch.no_grad(), torch.autocast("cpu", torch.bfloat16, enabled=_has_bfloat16()):
            for length in np.unique(lengths[lengths > 0]):
                alike = np.flatnonzero(lengths == length)
                for batch in np.array_split(alike, len(alike) * length // _TOKENS_PER_BATCH + 1):
                    ids = torch.tensor([tokens[index] for index in batch])
                    pooled = self._network(input_ids=ids).last_hidden_state.float().sum(1)
                    vectors[batch] = torch.nn.functional.normalize(pooled).numpy()
        return vectors

    def embed_static(self, texts: Sequence[str]) -> Floats:
        """Return the mean input embedding of each text's tokens, which runs no layer."""
        table = self._network.get_input_embeddings().weight.detach().numpy()
        tokens = [
            [self._whole_words[text]]
            if text in self._whole_words
            else self._tokenize.encode(text, add_special_tokens=False)
            for text in texts
        ]
        rows = np.repeat(np.arange(len(texts)), [len(text) for text in tokens])
        columns = np.fromiter(chain.from_iterable(tokens), np.int64)
        return unit_rows(from_entries(rows, columns, 1, (len(texts), len(table))) @ table)

    @cached_property
    def _whole_words(self) -> dict[str, int]:
        """The token id of each word in lower case that is one token."""
        tokens = self._tokenize.get_vocab()
        starts = {token[1:]: n for token, n in tokens.items() if token.startswith(_WORD_START)}
        return {
            word: number
            for word, number in (starts or tokens).items()
            if word.isalpha() and word == word.lower()
        }

    def _in_known_case(self, texts: Sequence[str]) -> list[str]:
        """Capitalise the words that then take fewer tokens: a model knows `Katze`, not `katze`."""
        words = sorted({word for text in texts for word in text.split(" ")})
        given = self._tokenize(words).input_ids
        capitalised = self._tokenize([word.capitalize() for word in words]).input_ids
        better = {
            word: word.capitalize() if len(other) < len(own) else word
            for word, own, other in zip(words, given, capitalised, strict=True)
        }
        return [" ".join(better[word] for word in text.split(" ")) for text in texts]


def _has_bfloat16() -> bool:
    """Return whether the CPU computes in bfloat16, which is then over twice as fast."""
    import torch

    if not hasattr(torch.cpu, "get_capabilities"):  # Older PyTorch cannot tell.
        return False
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
