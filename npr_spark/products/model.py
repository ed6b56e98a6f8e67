"""A fitted product model: from users' photos to their lists."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from safetensors import SafetensorError
from scipy import sparse

from npr_spark.errors import DataError
from npr_spark.products.arrays import Floats, place_in_group, sum_rows
from npr_spark.products.brands import Brands
from npr_spark.products.columns import TEXTS, id_column
from npr_spark.products.consensus import Consensus
from npr_spark.products.huim import Huim
from npr_spark.products.limits import Limits
from npr_spark.products.mentions import Mentions, own_words
from npr_spark.products.method import Method
from npr_spark.products.screening import Screen, Screened
from npr_spark.products.settings import ProductSettings
from npr_spark.products.shelves import Pick, Shelves
from npr_spark.products.storage import load_part, save_part
from npr_spark.products.subjects import in_turns, several_subjects
from npr_spark.products.words import numbered

FORMAT_VERSION = 2
#: Users times topics that are scored at once, which bounds the memory.
_SCORES_AT_ONCE = 1 << 20


@dataclass(frozen=True)
class ProductModel:
    """All that is needed to answer. `fitting.fit_products` makes one."""

    settings: ProductSettings
    topics: list[str]
    #: The runs of words that are read as one term.
    phrases: list[str]
    method: Method
    brands: Brands
    shelves: Shelves
    screen: Screen
    limits: Limits

    @property
    def withheld(self) -> pa.Table:
        """The products that the fit kept out of all lists: `product_id` and `reason`."""
        return pa.table({"product_id": self.limits.withheld, "reason": self.limits.reasons})

    def only(self, product_ids: pa.Array) -> Self:
        """Return this model listing only these products. The next on each shelf fill the gaps."""
        return replace(self, shelves=self.shelves.only(product_ids))

    def schema(self, user_id: pa.DataType) -> pa.Schema:
        """The columns of `recommend`, for users with this type of id."""
        return pa.schema(
            {
                "user_id": user_id,
                "rank": pa.int32(),
                "product_id": self.shelves.ids.type,
                "score": pa.float64(),
                "topic": pa.string(),
                "evidence": TEXTS,
            }
        )

    def recommend(
        self,
        photos: pa.Table,
        excluded: Mapping[object, Collection[object]] | None = None,
        k: int | None = None,
    ) -> pa.Table:
        """The lists for photos with `user_id`, [`tags`, `title`, `comments`, `borrowed_tags`].

        All of a user's photos must come in one call, in any order. A user with no usable
        evidence gets no rows. `excluded` has the product ids not to list, by user.
        """
        encoded = id_column(photos, "user_id").dictionary_encode()
        order = np.argsort(encoded.indices.to_numpy(), kind="stable")
        owners = encoded.indices.to_numpy()[order].astype(np.int64)
        photos, user_ids = photos.take(order), encoded.dictionary
        topical = Mentions.read(photos, owners, self._vocabulary, self._phrases)
        topical = topical.where(topical.whole | ~self._only_as_tags[topical.terms])
        named = Mentions.read(own_words(photos), owners, self.brands.vocabulary, self._phrases)
        screened = self.screen.read(photos, owners, len(user_ids))
        topical = self.screen.usable(topical, self._vocabulary, screened)
        named = self.screen.usable(named, self.brands.vocabulary, screened)
        step = max(1, _SCORES_AT_ONCE // len(self.topics))
        blocks = [
            self._lists(
                user_ids.slice(first, step),
                topical.of_users(first, step),
                named.of_users(first, step),
                screened.of_users(first, step),
                excluded or {},
                k or self.settings.k,
            )
            for first in range(0, len(user_ids), step)
        ]
        return pa.Table.from_batches(blocks, self.schema(user_ids.type))

    def save(self, folder: str | Path) -> None:
        for name in ("method", "brands", "shelves", "screen", "limits"):
            save_part(getattr(self, name), Path(folder, name))
        header = {
            "format_version": FORMAT_VERSION,
            "settings": self.settings.model_dump(),
            "topics": self.topics,
            "phrases": self.phrases,
        }
        Path(folder, "model.json").write_text(json.dumps(header), encoding="utf-8")

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        try:
            header = json.loads(Path(folder, "model.json").read_text(encoding="utf-8"))
            version = header.get("format_version", 1)
            if version > FORMAT_VERSION:
                raise DataError("a later release wrote this product model. Upgrade npr-spark.")
            settings = ProductSettings(**header["settings"])
            kind: type[Method] = Consensus if settings.method == "default" else Huim
            shelves = load_part(Shelves, Path(folder, "shelves"))
            if version == 1:
                screen, limits = Screen([], [], [], [], [], []), Limits.none(shelves.ids.type)
            else:
                screen = load_part(Screen, Path(folder, "screen"))
                limits = load_part(Limits, Path(folder, "limits"))
            return cls(
                settings,
                header["topics"],
                header["phrases"],
                load_part(kind, Path(folder, "method")),
                load_part(Brands, Path(folder, "brands")),
                shelves,
                screen,
                limits,
            )
        except (OSError, KeyError, ValueError, SafetensorError) as error:
            raise DataError(f"{folder} does not hold a whole product model: {error}") from error

    @cached_property
    def _vocabulary(self) -> dict[str, int]:
        return numbered(self.method.terms)

    @cached_property
    def _numbers(self) -> dict[object, int]:
        return {product: n for n, product in enumerate(self.shelves.ids.to_pylist())}

    @cached_property
    def _not_for_children(self) -> frozenset[int]:
        return frozenset(self._numbers.get(p, -1) for p in self.limits.not_for_children.to_pylist())

    @cached_property
    def _phrases(self) -> frozenset[str]:
        return frozenset(self.phrases)

    @cached_property
    def _only_as_tags(self) -> NDArray[np.bool_]:
        """By term: `Sarah` in a title is no vote for what the brand Sarah sells."""
        names = self.brands.names if self.settings.method == "default" else set()
        return np.array([term in names for term in self.method.terms], bool)

    def _scores(self, interests: sparse.csr_array, screened: Screened) -> Floats:
        """Return users x topics, with 0 where the evidence for a topic is too weak."""
        scores = np.ascontiguousarray(self.method.scores(interests))
        least = np.full(len(scores), self.limits.least_score, np.float64)
        if isinstance(self.method, Consensus):
            # Its scores are sums, so many words give some topic a fair score by chance.
            least *= np.sqrt(np.maximum(screened.word_counts, 1))
            least_inherited = self.limits.least_inherited_share * scores.max(axis=1, keepdims=True)
            scores[(scores < least_inherited) & (interests.toarray() == 0)] = 0
        scores[scores < least[:, None]] = 0
        return scores

    def _lists(
        self,
        user_ids: pa.Array,
        topical: Mentions,
        named: Mentions,
        screened: Screened,
        excluded: Mapping[object, Collection[object]],
        k: int,
    ) -> pa.RecordBatch:
        votes = self.method.votes(topical)
        interests = sum_rows(votes.vectors, votes.users, len(user_ids))
        all_scores = self._scores(interests, screened)
        subjects = {}
        if isinstance(self.method, Consensus):
            subjects = several_subjects(self.method, topical, all_scores)
        lists: list[list[Pick]] = []
        for user, scores in enumerate(all_scores):
            claims = self.brands.claims(
                named.of_users(user), topical.of_users(user), scores, self.shelves
            )
            ranking = in_turns(subjects[user], self.shelves, k) if user in subjects else scores
            barred = {self._numbers.get(p, -1) for p in excluded.get(user_ids[user].as_py(), ())}
            if screened.with_children[user]:
                barred |= self._not_for_children
            lists.append(self.shelves.fill(ranking, claims, k, self.settings.per_topic, barred))

        users = np.repeat(np.arange(len(lists)), [len(picks) for picks in lists])
        picks = [pick for picks in lists for pick in picks]
        products = np.array([pick.product for pick in picks], np.int64)
        topics = self.shelves.topics[products]
        evidence = votes.evidence(users, self.method.profiles(topics))
        return pa.RecordBatch.from_pydict(
            {
                "user_id": user_ids.take(users),
                "rank": place_in_group(users).astype(np.int32) + 1,
                "product_id": self.shelves.ids.take(products),
                "score": [float(pick.score) for pick in picks],
                "topic": [self.topics[topic] for topic in topics],
                "evidence": [
                    [pick.brand] if pick.brand else wordings
                    for pick, wordings in zip(picks, evidence, strict=True)
                ],
            },
            self.schema(user_ids.type),
        )
