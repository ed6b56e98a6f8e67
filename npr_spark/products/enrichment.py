"""Tag enrichment (§3.3): a photo borrows the tags that its visual neighbours agree on."""

from dataclasses import dataclass
from typing import Any, Self

import faiss
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from npr_spark.core.arrays import indicator, place_in_group, to_table, unit_rows
from npr_spark.errors import DataError
from npr_spark.products.columns import TEXTS, id_column, optional_column, text_lists
from npr_spark.products.matrices import Floats, Indices, entries
from npr_spark.products.safety.screening import PhotoScreen
from npr_spark.products.settings import EnrichmentSettings
from npr_spark.products.text.word_lists import is_noise
from npr_spark.products.text.words import build_vocabulary, count_terms, joined_term

_MAX_EXACT_POOL = 4096


@dataclass(frozen=True)
class TagPool:
    """Tagged photos in a Faiss index of their visual vectors."""

    settings: EnrichmentSettings
    tags: list[str]
    #: Photos x tags.
    photo_tags: sparse.csr_array
    photo_ids: pa.Array
    index: faiss.Index

    @classmethod
    def fit(
        cls,
        photos: Any,
        settings: EnrichmentSettings | None = None,
        seed: int = 0,
        screen: PhotoScreen | None = None,
    ) -> Self:
        """Index the photos that have a `photo_id`, `tags` and a `visual` vector.

        A photo about illness, death or religion lends only the tags that say so. The `screen` of
        a fitted model knows more such tags than the word lists do.
        """
        settings, screen = settings or EnrichmentSettings(), screen or PhotoScreen.fit({}, (), None)
        photos = to_table(photos, "photos", ["photo_id"])
        photos = photos.take(pc.sort_indices(id_column(photos, "photo_id")))
        rows, vectors = _unit_vectors(photos)
        photos = photos.take(rows)
        lent: list[dict[str, str]] = []
        sensitive = screen.sensitive_photos(photos)
        for tags, is_sensitive in zip(text_lists(photos, "tags"), sensitive, strict=True):
            allowed = filter(screen.is_sensitive, tags) if is_sensitive else tags
            by_term = {joined_term(tag): tag for tag in allowed}
            lent.append({term: tag for term, tag in by_term.items() if term and not is_noise(term)})
        spellings = {term: tag for by_term in lent for term, tag in by_term.items()}
        vocabulary = build_vocabulary(spellings)
        tagged = np.flatnonzero([bool(by_term) for by_term in lent])
        return cls(
            settings,
            [spellings[term] for term in vocabulary],
            count_terms(lent, vocabulary)[tagged],
            id_column(photos, "photo_id").take(tagged),
            _index(vectors[tagged], settings.probes, seed),
        )

    def borrow(self, photos: Any) -> pa.Array:
        """Return the borrowed tags of each photo, best first, from `photo_id` and `visual`.

        A tag scores by its neighbours' votes, beyond those that chance would give it.
        """
        photos = to_table(photos, "photos", ["photo_id"])
        borrowed: list[list[str]] = [[] for _ in range(len(photos))]
        rows, vectors = _unit_vectors(photos)
        if not len(rows) or not self.index.ntotal:
            return pa.array(borrowed, TEXTS)
        neighbours = self._neighbours(vectors, id_column(photos, "photo_id").take(rows))
        photo, tag, votes = entries(neighbours @ self.photo_tags)
        # One extra photo, so that a tag on all of a small pool still beats chance.
        chance = self.photo_tags.sum(axis=0) / (self.index.ntotal + 1)
        surplus = votes - neighbours.sum(axis=1)[photo] * chance[tag]
        order = np.lexsort((tag, -surplus))
        order = order[(votes[order] >= self.settings.least_votes) & (surplus[order] > 0)]
        for entry in order[place_in_group(photo[order]) < self.settings.tags]:
            borrowed[rows[photo[entry]]].append(self.tags[tag[entry]])
        return pa.array(borrowed, TEXTS)

    def _neighbours(self, vectors: Floats, photo_ids: pa.Array) -> sparse.csr_array:
        """Return photos x pool, with 1 for the nearest by cosine, other than the photo itself."""
        if vectors.shape[1] != self.index.d:
            sizes = f"{vectors.shape[1]} values, but the pool's have {self.index.d}"
            raise DataError(f"the visual vectors have {sizes}")
        cosines, members = self.index.search(vectors, self.settings.neighbours + 1)
        itself = pc.index_in(photo_ids, self.photo_ids).fill_null(-1).to_numpy()
        near = (members != itself[:, None]) & (cosines >= self.settings.least_similarity)
        near &= near.cumsum(axis=1) <= self.settings.neighbours
        return indicator(near.nonzero()[0], members[near], (len(vectors), self.index.ntotal))


def _unit_vectors(photos: pa.Table) -> tuple[Indices, Floats]:
    """Return the rows that have a visual vector, and those vectors."""
    visual = optional_column(photos, "visual", pa.list_(pa.float32()))
    lengths = pc.list_value_length(visual).fill_null(0).to_numpy()
    rows = np.flatnonzero(lengths)
    if len(sizes := np.unique(lengths[rows])) > 1:
        raise DataError(f"visual vectors differ in length: from {sizes[0]} to {sizes[-1]} values")
    values = visual.flatten().to_numpy(zero_copy_only=False)
    if not np.isfinite(values).all():
        raise DataError("a visual vector holds a null, NaN or infinite value")
    return rows, unit_rows(values.reshape(len(rows), lengths.max(initial=1)))


def _index(vectors: Floats, probes: int, seed: int) -> faiss.Index:
    """Return an exact index of a few vectors, or an inverted file of √n cells."""
    count, width = vectors.shape
    index: Any = faiss.IndexFlatIP(width)
    if count > _MAX_EXACT_POOL:
        index = faiss.IndexIVFFlat(index, width, round(count**0.5), faiss.METRIC_INNER_PRODUCT)
        index.nprobe, index.cp.seed = probes, seed % 2**31
        index.train(vectors)
    index.add(vectors)
    return index
