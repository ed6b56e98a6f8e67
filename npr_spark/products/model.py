"""The product model: from a catalog and users' photos to their lists."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
from safetensors import SafetensorError
from scipy import sparse

from npr_spark.core.array_files import load_fields, save_fields
from npr_spark.core.arrays import place_in_group, to_table
from npr_spark.errors import DataError
from npr_spark.products.brands import Brands
from npr_spark.products.candidates import Candidates, Pick
from npr_spark.products.columns import TEXTS, id_column
from npr_spark.products.fitting import FittedParts, fit_parts
from npr_spark.products.matrices import Floats, Indices, sum_rows
from npr_spark.products.mentions import OWN_TEXTS, Mentions
from npr_spark.products.methods.consensus import Consensus
from npr_spark.products.methods.huim import Huim
from npr_spark.products.methods.subjects import find_subjects, interleaved_scores
from npr_spark.products.methods.votes import Method
from npr_spark.products.safety.screening import PhotoFlags, PhotoScreen
from npr_spark.products.safety.withholding import Withheld
from npr_spark.products.settings import ProductSettings
from npr_spark.products.text.embeddings import Embeddings
from npr_spark.products.text.encoder import PretrainedTextModel, TextModel
from npr_spark.products.trees import TopicTree

FORMAT_VERSION = 2
#: Users times topics that are scored at once, which bounds the memory.
_SCORES_PER_BATCH = 1 << 20

Exclusions = Mapping[object, Collection[object]]


class ProductModel:
    """Recommends products from the words on users' photos. It needs no Spark, Java or MLflow.

    Tables may be pandas or Arrow. A photo's words are any of `tags`, `title`, `comments` and
    `borrowed_tags`, each a text or a list of texts.
    """

    def __init__(
        self, settings: ProductSettings | None = None, parts: FittedParts | None = None
    ) -> None:
        self.settings = settings or ProductSettings()
        self._parts = parts

    def fit(
        self,
        products: Any,
        photos: Any = None,
        *,
        taxonomy: Any = None,
        brands: Any = None,
        allowed_categories: Sequence[str] = (),
        max_exclusions: int = 0,
        text_model: TextModel | None = None,
    ) -> Self:
        """Fit the model, and return it. Only the fit needs the text model.

        Args:
            products: `product_id`, `title`, [`category`, `brand`, `description`, `priority`].
            photos: Photos' words, which show which tags go together.
            taxonomy: `path`, [`description`]. By default, the products' own categories.
            brands: `brand`, [`category`, `description`].
            allowed_categories: Paths at or below which sensitive goods may be listed.
            max_exclusions: Lists stay full for a user with up to so many exclusions.
            text_model: An encoder to use in place of the one that the settings name.
        """
        if text_model is None and self.settings.text_model:
            text_model = PretrainedTextModel(self.settings.text_model)
        self._parts = fit_parts(
            self.settings,
            to_table(products, "products", ["product_id", "title"]),
            pa.table({}) if photos is None else to_table(photos, "photos"),
            None if taxonomy is None else TopicTree.from_taxonomy(taxonomy),
            None if brands is None else TopicTree.from_brands(brands),
            Embeddings(text_model) if text_model else None,
            allowed_categories,
            max_exclusions,
        )
        return self

    def recommend(
        self, photos: Any, excluded: Exclusions | None = None, k: int | None = None
    ) -> Any:
        """Return the users' lists, with the columns of `schema`, as pandas or Arrow like `photos`.

        Args:
            photos: `user_id` and words. All of a user's photos must come in one call, in any
                order. A user with no usable evidence gets no rows.
            excluded: The product ids not to list, by user id. They are compared as text.
            k: The length of a list. By default, that of the settings.
        """
        wants_arrow = isinstance(photos, pa.Table)
        photos = to_table(photos, "photos", ["user_id"])
        encoded = id_column(photos, "user_id").dictionary_encode()
        user_ids, owners = encoded.dictionary, encoded.indices.to_numpy().astype(np.int64)
        order = np.argsort(owners, kind="stable")
        photos, owners = photos.take(order), owners[order]
        flags = self.parts.screen.read(photos, owners, len(user_ids))
        of_topics, of_brands = self._mentions(photos, owners, flags)
        step = max(1, _SCORES_PER_BATCH // len(self.parts.topics))
        batches = [
            self._lists(
                user_ids.slice(first, step),
                of_topics.of_users(first, step),
                of_brands.of_users(first, step),
                flags.of_users(first, step),
                excluded or {},
                k or self.settings.k,
            )
            for first in range(0, len(user_ids), step)
        ]
        lists = pa.Table.from_batches(batches, self.schema(user_ids.type))
        return lists if wants_arrow else lists.to_pandas()

    @property
    def parts(self) -> FittedParts:
        """What the fit learned."""
        if self._parts is None:
            raise DataError("this product model has not been fitted")
        return self._parts

    @property
    def withheld(self) -> pa.Table:
        """The products that the fit kept out of all lists: `product_id` and `reason`."""
        withheld = self.parts.withheld
        return pa.table({"product_id": withheld.ids, "reason": withheld.reasons})

    def restricted_to(self, product_ids: pa.Array) -> Self:
        """Return a model that lists only these products. The next candidates fill the gaps."""
        candidates = self.parts.candidates.restricted_to(product_ids)
        return type(self)(self.settings, replace(self.parts, candidates=candidates))

    def schema(self, user_id: pa.DataType) -> pa.Schema:
        """Return the columns of `recommend`, for users with this type of id."""
        return pa.schema(
            {
                "user_id": user_id,
                "rank": pa.int32(),
                "product_id": self.parts.candidates.ids.type,
                "score": pa.float64(),
                "topic": pa.string(),
                "evidence": TEXTS,
            }
        )

    def save(self, folder: str | Path) -> None:
        """Write the model to a folder, with no pickle."""
        for name in ("method", "brands", "candidates", "screen", "withheld"):
            save_fields(getattr(self.parts, name), Path(folder, name))
        header = {
            "format_version": FORMAT_VERSION,
            "settings": self.settings.model_dump(),
            "topics": self.parts.topics,
            "phrases": sorted(self.parts.phrases),
        }
        Path(folder, "model.json").write_text(json.dumps(header), encoding="utf-8")

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        """Read a model that this or an earlier release saved, or raise `DataError`."""
        try:
            return cls(*_read(Path(folder)))
        except (OSError, KeyError, TypeError, ValueError, SafetensorError) as error:
            raise DataError(f"{folder} does not hold a whole product model: {error}") from error

    def _mentions(
        self, photos: pa.Table, owners: Indices, flags: PhotoFlags
    ) -> tuple[Mentions, Mentions]:
        """Return the photos' usable mentions of the method's terms, and of brands."""
        parts, brands = self.parts, self.parts.brands.vocabulary
        of_topics = Mentions.read(photos, owners, parts.vocabulary, parts.phrases)
        if isinstance(parts.method, Consensus):
            # `Sarah` in a title is no vote for what the brand Sarah sells.
            of_topics = of_topics.where(of_topics.whole | ~parts.is_brand_name[of_topics.terms])
        of_brands = Mentions.read(photos, owners, brands, parts.phrases, OWN_TEXTS)
        usable = parts.screen.usable
        return usable(of_topics, parts.vocabulary, flags), usable(of_brands, brands, flags)

    def _scores(self, interests: sparse.csr_array, flags: PhotoFlags) -> Floats:
        """Return users x topics, with 0 where the evidence for a topic is too weak."""
        method, screen = self.parts.method, self.parts.screen
        scores = np.ascontiguousarray(method.scores(interests))
        floors = np.full(len(scores), screen.min_score, np.float64)
        if isinstance(method, Consensus):
            # Its scores are sums, so many words give some topic a fair score by chance.
            floors *= np.sqrt(np.maximum(flags.word_counts, 1))
            inherited_floors = screen.min_inherited_share * scores.max(axis=1, keepdims=True)
            scores[(scores < inherited_floors) & (interests.toarray() == 0)] = 0
        scores[scores < floors[:, None]] = 0
        return scores

    def _lists(
        self,
        user_ids: pa.Array,
        of_topics: Mentions,
        of_brands: Mentions,
        flags: PhotoFlags,
        excluded: Exclusions,
        k: int,
    ) -> pa.RecordBatch:
        parts, method, candidates = self.parts, self.parts.method, self.parts.candidates
        votes = method.votes(of_topics)
        all_scores = self._scores(sum_rows(votes.vectors, votes.users, len(user_ids)), flags)
        subjects = {}
        if isinstance(method, Consensus):
            subjects = find_subjects(method, of_topics, all_scores)
        lists: list[list[Pick]] = []
        for user, scores in enumerate(all_scores):
            own_brands, own_topics = of_brands.of_users(user), of_topics.of_users(user)
            quotas = parts.brands.quotas(own_brands, own_topics, scores, candidates)
            if user in subjects:
                scores = interleaved_scores(subjects[user], candidates, k)
            barred = candidates.numbers_of(excluded.get(user_ids[user].as_py(), ()))
            if flags.with_children[user]:
                barred |= parts.not_for_children
            lists.append(candidates.fill_list(scores, quotas, k, self.settings.per_topic, barred))

        users = np.repeat(np.arange(len(lists)), [len(picks) for picks in lists])
        picks = [pick for picks in lists for pick in picks]
        products = np.array([pick.product for pick in picks], np.int64)
        topics = candidates.topics[products]
        evidence = votes.evidence(users, method.profiles(topics))
        return pa.RecordBatch.from_pydict(
            {
                "user_id": user_ids.take(users),
                "rank": place_in_group(users).astype(np.int32) + 1,
                "product_id": candidates.ids.take(products),
                "score": [float(pick.score) for pick in picks],
                "topic": [parts.topics[topic] for topic in topics],
                "evidence": [
                    [pick.brand] if pick.brand else words
                    for pick, words in zip(picks, evidence, strict=True)
                ],
            },
            self.schema(user_ids.type),
        )


def _read(folder: Path) -> tuple[ProductSettings, FittedParts]:
    header = json.loads((folder / "model.json").read_text(encoding="utf-8"))
    version = header.get("format_version", 1)
    if version > FORMAT_VERSION:
        raise DataError("a later release wrote this product model. Upgrade npr-spark.")
    settings = ProductSettings(**header["settings"])
    if version == 1:  # which screened no photo and withheld no product
        candidates = load_fields(Candidates, folder / "shelves")
        screen = PhotoScreen([], [], [], [], [], [], min_score=0, min_inherited_share=0)
        withheld = Withheld(candidates.ids[:0], pa.array([], pa.string()), candidates.ids[:0])
    else:
        candidates = load_fields(Candidates, folder / "candidates")
        screen = load_fields(PhotoScreen, folder / "screen")
        withheld = load_fields(Withheld, folder / "withheld")
    kind: type[Method] = Consensus if settings.method == "default" else Huim
    method, brands = load_fields(kind, folder / "method"), load_fields(Brands, folder / "brands")
    topics, phrases = header["topics"], frozenset(header["phrases"])
    return settings, FittedParts(topics, phrases, method, brands, candidates, screen, withheld)
