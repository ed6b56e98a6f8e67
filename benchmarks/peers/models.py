"""Each peer's fit, and the settings that tuning may choose from."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import linalg, sparse
from threadpoolctl import threadpool_limits

from benchmarks.data_sets import DataSet, Scores
from npr_spark.core.arrays import Array, indicator, to_matrix, unit_rows

FACTORS = 100
ALPHAS = (0.3, 1, 3, 10, 30, 100, 300)
CORES = len(os.sched_getaffinity(0))


@dataclass(frozen=True)
class Peer:
    fit: Callable[..., Scores]
    grid: Mapping[str, Sequence[Any]]
    """Each setting's values, in order. The search starts from the middle ones."""
    suits: Callable[[DataSet], bool] = lambda _: True


def products(users: Array, items: Array) -> Scores:
    return lambda some: users[some] @ items.T


def legacy(likes: sparse.csr_array) -> sparse.csr_matrix:
    """The matrix class and the 32-bit indices that the peers ask for."""
    indices = likes.indices.astype(np.int32), likes.indptr.astype(np.int32)
    return sparse.csr_matrix((likes.data, *indices), likes.shape)


def implicit_als(data: DataSet, **settings: float) -> Scores:
    from implicit.cpu.als import AlternatingLeastSquares

    with threadpool_limits(1, "blas"):  # as its docs ask: it has threads of its own
        model = AlternatingLeastSquares(FACTORS, iterations=15, random_state=0, **settings)
        model.fit(legacy(data.likes), show_progress=False)
    return products(model.user_factors, model.item_factors)


def implicit_bpr(data: DataSet, **settings: float) -> Scores:
    from implicit.cpu.bpr import BayesianPersonalizedRanking

    model = BayesianPersonalizedRanking(FACTORS, iterations=100, random_state=0, **settings)
    model.fit(legacy(data.likes), show_progress=False)
    return products(model.user_factors, model.item_factors)


def mllib_als(data: DataSet, **settings: float) -> Scores:
    from benchmarks.peers import mllib

    user, item = data.likes.nonzero()
    likes = mllib.session().createDataFrame(pa.table({"user": user, "item": item}))
    model = mllib.fit(likes, FACTORS, **settings)
    sides = zip((model.userFactors, model.itemFactors), data.likes.shape, strict=True)
    return products(*(mllib.factor_matrix(side, count) for side, count in sides))


def lightfm_warp(data: DataSet, l2: float, tag_weight: float) -> Scores:
    """An item is its own row, plus the mean of its tags' rows where it has tags."""
    from lightfm import LightFM

    features = sparse.identity(len(data.item_ids), dtype=np.float32, format="csr")
    if tag_weight and "tags" in data.items.column_names:
        tags = data.items["tags"].combine_chunks()
        words = pc.list_flatten(tags).dictionary_encode()
        places = np.asarray(pc.list_parent_indices(tags)), np.asarray(words.indices)
        tagged = indicator(*places, (len(tags), len(words.dictionary)))
        shares = tagged * (tag_weight / np.maximum(tagged.sum(axis=1), 1))[:, None]
        features = sparse.hstack([features, shares], format="csr", dtype=np.float32)
    model = LightFM(FACTORS, loss="warp", item_alpha=l2, user_alpha=l2, random_state=0)
    features = legacy(features)
    model.fit(legacy(data.likes), item_features=features, epochs=20, num_threads=CORES)
    biases, items = model.get_item_representations(features)
    return lambda some: model.user_embeddings[some] @ items.T + biases


def cornac_vbpr(data: DataSet, l2: float, learning_rate: float) -> Scores:
    from cornac.data import Dataset, ImageModality
    from cornac.models import VBPR

    users, items = data.likes.shape
    user, item = data.likes.nonzero()
    numbering = ({n: n for n in range(count)} for count in (users, items))
    likes = Dataset(users, items, *numbering, (user, item, np.ones(len(user))), seed=0)
    visual = data.items["visual"]
    pixels = unit_rows(to_matrix(visual, len(visual.drop_null()[0]))[0])
    likes.add_modalities(item_image=ImageModality(features=pixels))
    rates = {"learning_rate": learning_rate, "lambda_w": l2, "lambda_b": l2}
    widths = {"k": FACTORS // 2, "k2": FACTORS // 2}
    model = VBPR(n_epochs=20, batch_size=512, verbose=False, seed=0, **widths, **rates).fit(likes)
    return lambda some: np.stack([model.score(user) for user in some])


def ease(data: DataSet, l2: float) -> Scores:
    """Steck 2019, solved on the users' side by Woodbury's identity.

    With G = (XXᵀ + λI)⁻¹, an unliked item scores -λ(GX)_ui / (1 - (XᵀGX)_ii).
    """
    likes, by_item = data.likes, data.likes.T.tocsr()
    gram = (likes @ by_item).toarray(order="F")
    gram[np.diag_indices_from(gram)] += l2
    factor, _ = linalg.lapack.spotrf(gram, overwrite_a=True)
    inverse = linalg.lapack.spotri(factor, overwrite_c=True)[0].T
    inverse += np.tril(inverse, -1).T
    fans = np.split(by_item.indices, by_item.indptr[1:-1])
    leverage = np.array([inverse[np.ix_(users, users)].sum() for users in fans])
    return lambda some: -l2 * (by_item @ inverse[some].T).T / (1 - leverage)


def most_popular(data: DataSet) -> Scores:
    return lambda some: np.tile(data.likes.sum(axis=0), (len(some), 1))


PEERS = {
    "most popular": Peer(most_popular, {}),
    "implicit ALS": Peer(
        implicit_als, {"alpha": ALPHAS, "regularization": (1, 3, 10, 30, 100, 300, 1000)}
    ),
    "MLlib ALS": Peer(
        mllib_als, {"alpha": ALPHAS, "regParam": (0.015, 0.05, 0.15, 0.5, 1.5, 5, 15)}
    ),
    "implicit BPR": Peer(
        implicit_bpr,
        {"learning_rate": (0.01, 0.03, 0.1), "regularization": (0.001, 0.003, 0.01, 0.03, 0.1)},
    ),
    "LightFM": Peer(lightfm_warp, {"l2": (1e-6, 1e-5, 1e-4, 3e-4, 1e-3), "tag_weight": (0, 1)}),
    "Cornac VBPR": Peer(
        cornac_vbpr,
        {"l2": (0.001, 0.01, 0.03, 0.1, 0.3), "learning_rate": (0.001, 0.005, 0.02)},
        suits=lambda data: "visual" in data.items.column_names,
    ),
    "EASE": Peer(
        ease,
        {"l2": (10, 30, 100, 300, 1000)},
        suits=lambda data: len(data.user_ids) <= 20_000,  # its time is cubic
    ),
}
