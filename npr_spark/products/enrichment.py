"""Tag enrichment (§3.3): a photo borrows the tags that its visual neighbours agree on."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse
from sklearn.cluster import MiniBatchKMeans

from npr_spark.core.arrays import unit_rows
from npr_spark.errors import DataError
from npr_spark.products.arrays import (
    Floats,
    Indices,
    entries,
    from_entries,
    largest_in_rows,
    place_in_group,
)
from npr_spark.products.columns import TEXTS, id_column, optional_column, text_lists
from npr_spark.products.screening import Screen
from npr_spark.products.settings import EnrichmentSettings
from npr_spark.products.stop_words import is_noise
from npr_spark.products.words import count_terms, numbered, phrase

#: A pool up to this size is one cell, and is searched in full.
_LARGEST_EXACT_POOL = 4096
_PHOTOS_AT_ONCE = 2048


@dataclass(frozen=True)
class TagPool:
    """Tagged photos in k-means cells of their visual vectors."""

    tags: list[str]
    #: Photos x tags. Photos are in order of cell.
    photo_tags: sparse.csr_array
    photo_ids: pa.Array
    vectors: Floats
    centres: Floats
    cell_starts: Indices

    @classmethod
    def fit(cls, photos: pa.Table, seed: int = 0, screen: Screen | None = None) -> Self:
        """From `photo_id`, `tags` and `visual`. Photos that lack tags or a vector are left out.

        A photo about illness, death or religion lends only the tags that say so. The `screen` of
        a fitted model knows more such tags than the word lists do.
        """
        screen = screen or Screen.fit({}, (), None)
        photos = photos.take(pc.sort_indices(id_column(photos, "photo_id")))
        seen, vectors = _unit_vectors(photos)
        photos = photos.take(seen)
        sensitive = screen.sensitive_photos(photos)
        lent = [
            list(filter(screen.is_sensitive, tags)) if is_sensitive else tags
            for tags, is_sensitive in zip(text_lists(photos, "tags"), sensitive, strict=True)
        ]
        written = [
            {phrase(tag): tag for tag in tags if phrase(tag) and not is_noise(phrase(tag))}
            for tags in lent
        ]
        spellings = {term: tag for tags in written for term, tag in tags.items()}
        vocabulary = numbered(spellings)
        tagged = np.flatnonzero([bool(tags) for tags in written])
        centres, cells = _cells(vectors[tagged], seed)
        members = tagged[np.argsort(cells, kind="stable")]
        return cls(
            [spellings[term] for term in vocabulary],
            count_terms(written, vocabulary)[members],
            id_column(photos, "photo_id").take(members),
            vectors[members],
            centres,
            np.searchsorted(np.sort(cells), np.arange(len(centres) + 1)),
        )

    def borrow(self, photos: pa.Table, settings: EnrichmentSettings | None = None) -> pa.Array:
        """The borrowed tags of each photo, best first, from `photo_id` and `visual`.

        A tag needs two votes, and scores by its votes beyond those that chance would give it.
        A photo that is in the pool is not its own neighbour.
        """
        settings = settings or EnrichmentSettings()
        borrowed: list[list[str]] = [[] for _ in range(len(photos))]
        seen, vectors = _unit_vectors(photos)
        if not len(seen) or not len(self.vectors):
            return pa.array(borrowed, TEXTS)
        if vectors.shape[1] != self.vectors.shape[1]:
            sizes = f"{vectors.shape[1]} values, but the pool's have {self.vectors.shape[1]}"
            raise DataError(f"the visual vectors have {sizes}")
        in_pool = pc.index_in(id_column(photos, "photo_id").take(seen), self.photo_ids)
        selves = in_pool.fill_null(-1).to_numpy()
        # One extra photo, so that a tag on all of a small pool still beats chance.
        chance = self.photo_tags.sum(axis=0) / (len(self.vectors) + 1)
        for start in range(0, len(seen), _PHOTOS_AT_ONCE):
            block = slice(start, start + _PHOTOS_AT_ONCE)
            neighbours = self.neighbours(vectors[block], selves[block], settings)
            photo, tag, votes = entries(neighbours @ self.photo_tags)
            surplus = votes - neighbours.sum(axis=1)[photo] * chance[tag]
            order = np.lexsort((tag, -surplus))
            order = order[(votes[order] >= settings.least_votes) & (surplus[order] > 0)]
            for entry in order[place_in_group(photo[order]) < settings.tags]:
                borrowed[seen[block][photo[entry]]].append(self.tags[tag[entry]])
        return pa.array(borrowed, TEXTS)

    def neighbours(
        self, vectors: Floats, selves: Indices, settings: EnrichmentSettings
    ) -> sparse.csr_array:
        """Photos x pool: 1 for the nearest by cosine, among the photos of the nearest cells."""
        probed = _largest(vectors @ self.centres.T, settings.probes)
        found = []
        for cell in np.unique(probed):
            photos = np.flatnonzero((probed == cell).any(axis=1))
            start, stop = self.cell_starts[cell : cell + 2]
            cosines = vectors[photos] @ self.vectors[start:stop].T
            best = _largest(cosines, settings.neighbours + 1)
            rows = np.repeat(photos, best.shape[1])
            found.append((rows, best.ravel() + start, np.take_along_axis(cosines, best, 1).ravel()))
        rows, members, cosines = map(np.concatenate, zip(*found, strict=True))
        kept = (members != selves[rows]) & (cosines >= settings.least_similarity)
        shape = (len(vectors), len(self.vectors))
        nearby = from_entries(rows[kept], members[kept], cosines[kept], shape)
        return largest_in_rows(nearby, settings.neighbours).sign()


def _unit_vectors(photos: pa.Table) -> tuple[Indices, Floats]:
    """The rows that have a visual vector, and those vectors."""
    visual = optional_column(photos, "visual", pa.list_(pa.float32()))
    lengths = pc.list_value_length(visual).fill_null(0).to_numpy()
    seen = np.flatnonzero(lengths)
    if len(sizes := np.unique(lengths[seen])) > 1:
        raise DataError(f"visual vectors differ in length: from {sizes[0]} to {sizes[-1]} values")
    values = visual.flatten().to_numpy(zero_copy_only=False)
    if not np.isfinite(values).all():
        raise DataError("a visual vector holds a null, NaN or infinite value")
    return seen, unit_rows(values.reshape(len(seen), lengths.max(initial=0)))


def _cells(vectors: Floats, seed: int) -> tuple[Floats, Indices]:
    """About √n cells: their centres, and the cell of each vector."""
    if len(vectors) <= _LARGEST_EXACT_POOL:
        return np.ones((1, vectors.shape[1]), np.float32), np.zeros(len(vectors), np.int64)
    means = MiniBatchKMeans(round(len(vectors) ** 0.5), n_init=1, random_state=seed).fit(vectors)
    return unit_rows(means.cluster_centers_), means.labels_


def _largest(values: Floats, count: int) -> Indices:
    """The columns of the `count` largest values of each row, in no order."""
    if values.shape[1] <= count:
        return np.broadcast_to(np.arange(values.shape[1]), values.shape)
    return np.argpartition(values, -count, axis=1)[:, -count:]
