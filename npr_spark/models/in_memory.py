"""Training data from tables in memory: what ingest, features and sample do, without Spark."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from npr_spark.core.arrays import Array, place_in_group, to_table
from npr_spark.errors import ConfigError, DataError
from npr_spark.features.contexts import contexts_of, fit_contexts, sample_in_memory
from npr_spark.models.configs import ModelConfig
from npr_spark.training.data import TrainingData, UserAttributes
from npr_spark.training.splits import LIKES_PER_BUCKET, PARTS, POSITIVES, Bucket
from npr_spark.training.tuple_draws import with_drawn_tuples

if TYPE_CHECKING:
    from npr_spark.features.settings import ContextSettings

TEXTS = pa.list_(pa.string())
ITEM_COLUMNS = {
    "latitude": pa.float64(),
    "longitude": pa.float64(),
    "tags": TEXTS,
    "title": pa.string(),
    "description": pa.string(),
    "visual": pa.list_(pa.float32()),
}


def training_data(
    config: ModelConfig,
    likes: Any,
    items: Any = None,
    users: Any = None,
    *,
    validation: Any = 0.1,
    contexts: Sequence[str] | Mapping[str, Array] | None = None,
    features: "ContextSettings | None" = None,
    draws_per_like: float = 5,
    negatives: int = 10,
    seed: int = 0,
) -> TrainingData:
    """Return a model's training data. A table is a pandas DataFrame or an Arrow table.

    Args:
        config: The model's settings.
        likes: A table of `user_id`, `item_id` and, for recency, `timestamp`. Or a sparse matrix
            of users × items, whose ids are its row and column numbers.
        items: A table of `item_id` and any of ITEM_COLUMNS. Liked items that it lacks are added.
        users: A table of `user_id` and `attributes`, a list of texts such as `country=FR`.
        validation: The share of the likes that steers training, or further likes that do.
        contexts: The names of the contexts to use, or ready vectors by name, with a row for
            each item. By default, those that suit the model.
        features: The settings of the contexts.
        draws_per_like: As `sample.draws_per_like`, for a model that needs negatives.
        negatives: As `sample.negatives`, for such a model.
        seed: Decides the split.
    """
    if items is None and sparse.issparse(likes):
        items = pa.table({"item_id": np.arange(likes.shape[1])})
    rng = np.random.default_rng(seed)
    likes, share = _with_validation(_likes(likes, "likes"), validation)
    items = _catalog(items, likes["item_id"])
    item_ids, user_ids = items["item_id"].combine_chunks(), likes["user_id"].unique().sort()
    user_ids = user_ids.take(rng.permutation(len(user_ids)))  # the lowest indices are a sample
    split = _split(likes, user_ids, item_ids, share, getattr(config, "recency", False), rng)

    buckets = len(split) // LIKES_PER_BUCKET + 1
    tables = [split.filter(np.asarray(split["user"]) % buckets == n) for n in range(buckets)]
    numbers = [name for name in ("user", "item", "part", "later") if name in split.column_names]
    chunks = [{name: np.asarray(table[name]) for name in numbers} for table in tables]
    if isinstance(contexts, Mapping):
        vectors, described = _given_vectors(contexts, len(items)), users is not None
    else:
        available = contexts_of(items.column_names) + ([] if users is None else ["attributes"])
        names = config.choose_contexts(available, contexts)
        vectors, described = _fitted_vectors(items, names, features, seed), "attributes" in names
    if vectors and not config.item_contexts:
        raise ConfigError("this model takes no item context")
    data = TrainingData(
        users=len(user_ids),
        item_ids=item_ids,
        buckets=buckets,
        bucket=lambda number: Bucket(tables[number], len(item_ids)),
        sizes=_sizes(split),
        contexts=vectors,
        files=dict.fromkeys(POSITIVES, tuple(enumerate(chunks))),
        attributes=_attributes(users, user_ids) if described else None,
    )
    if config.needs_negatives:
        return with_drawn_tuples(data, draws_per_like, negatives, seed)
    return data


def asked_users(users: Any, user_type: pa.DataType, item_type: pa.DataType) -> pa.Table:
    """Return the `users` of `Model.recommend` as a table with the model's types of id."""
    if isinstance(users, str | int | np.integer):
        users = [users]
    if not hasattr(users, "columns"):
        try:
            users = pa.table({"user_id": users})
        except (pa.ArrowException, TypeError, OverflowError) as error:
            raise DataError(f"users has to be a list of ids or a table: {error}") from None
    table = to_table(users, "users", ["user_id"])
    if pa.types.is_integer(user_type) and pa.types.is_string(table["user_id"].type):
        raise DataError("users.user_id has to be int64, as in the likes, not text")
    types = {"liked": pa.list_(item_type), "exclude": pa.list_(item_type), "attributes": TEXTS}
    return _typed(table, "users", {"user_id": user_type, **types})


def _typed(table: pa.Table, name: str, types: Mapping[str, pa.DataType]) -> pa.Table:
    """Return those of these columns that the table has, cast to their types."""
    columns = {}
    for column in filter(table.column_names.__contains__, types):
        try:
            columns[column] = table[column].cast(types[column])
        except pa.ArrowException as error:
            raise DataError(f"{name}.{column} has to be {types[column]}: {error}") from None
    return pa.table(columns)


def _ids(table: pa.Table, name: str, column: str) -> pa.ChunkedArray:
    """Return a column of ids as int64 or as text."""
    kind = table[column].type
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    if table[column].null_count:
        raise DataError(f"{name}.{column} has missing values")
    if not (pa.types.is_integer(kind) or kind in (pa.string(), pa.large_string())):
        raise DataError(f"{name}.{column} has to be whole numbers or text, not {kind}")
    wanted = pa.int64() if pa.types.is_integer(kind) else pa.string()
    return _typed(table, name, {column: wanted})[column]


def _likes(given: Any, name: str) -> pa.Table:
    if sparse.issparse(given):
        given = pa.table(list(given.nonzero()), names=["user_id", "item_id"])
    table = to_table(given, name, ["user_id", "item_id"])
    if name == "likes" and not len(table):
        raise DataError("there are no likes")
    columns = {column: _ids(table, name, column) for column in ("user_id", "item_id")}
    if "timestamp" in table.column_names:
        columns["timestamp"] = table["timestamp"]
    return pa.table(columns)


def _with_validation(likes: pa.Table, validation: Any) -> tuple[pa.Table, float]:
    """Return all the likes, with `given` true for validation likes, and the share to draw."""
    given, share = likes[:0], 0.0
    if not isinstance(validation, int | float):
        given = _likes(validation, "validation")
    elif not 0 <= (share := validation) < 1:
        raise ConfigError(f"validation has to be at least 0 and less than 1, not {validation}")
    if given.schema != likes.schema:
        raise DataError("validation needs the same columns and types as likes")
    both = pa.concat_tables([likes, given])
    return both.append_column("given", [np.arange(len(both)) >= len(likes)]), share


def _catalog(items: Any, liked: pa.ChunkedArray) -> pa.Table:
    """Return the items in their order, and after them the liked items that they lack."""
    liked = liked.unique().sort()
    if items is None:
        return pa.table({"item_id": liked})
    table = to_table(items, "items", ["item_id"])
    ids = _ids(table, "items", "item_id")
    if ids.type != liked.type:
        raise DataError(f"items.item_id is {ids.type}, and likes.item_id is {liked.type}")
    if len(ids.unique()) < len(ids):
        raise DataError("items has an item_id more than once")
    table = table.set_column(table.column_names.index("item_id"), "item_id", ids)
    table = _typed(table, "items", {"item_id": ids.type, **ITEM_COLUMNS})
    if ("latitude" in table.column_names) != ("longitude" in table.column_names):
        raise DataError("items needs both latitude and longitude, or neither")
    if "visual" in table.column_names:
        widths = pc.list_value_length(table["visual"]).drop_null().unique()
        if len(widths) > 1 or not np.isfinite(pc.list_flatten(table["visual"])).all():
            raise DataError("items.visual has to be lists of finite numbers, all equally long")
    unlisted = pa.table({"item_id": liked.filter(pc.invert(pc.is_in(liked, ids)))})
    return pa.concat_tables([table, unlisted], promote_options="default")


def _split(
    likes: pa.Table,
    user_ids: pa.Array,
    item_ids: pa.Array,
    share: float,
    latest: bool,
    rng: np.random.Generator,
) -> pa.Table:
    """Return each like once, with its indices and its part. With `latest`, those are held out."""
    user = np.array(pc.index_in(likes["user_id"], user_ids), dtype=np.int64)
    item = np.array(pc.index_in(likes["item_id"], item_ids), dtype=np.int64)
    rows = np.unique(user * len(item_ids) + item, return_index=True)[1]
    draw, order = rng.random(len(rows)), {}
    if latest:
        if "timestamp" not in likes.column_names:
            raise DataError("recency needs likes with a timestamp column")
        rows = rng.permutation(rows)  # which breaks ties
        rows = rows[pc.array_sort_indices(likes["timestamp"].take(rows), order="descending")]
        order["later"] = place_in_group(user[rows])
        rounding, counts = rng.random(len(user_ids)), np.bincount(user[rows])
        draw = (order["later"] + rounding[user[rows]]) / counts[user[rows]]
    held_out = (draw < share) | np.asarray(likes["given"])[rows]
    if held_out.all():
        raise DataError("every like is held out. Lower validation.")
    part = np.where(held_out, PARTS.index("validation"), PARTS.index("train"))
    indices = {"user": user[rows], "item": item[rows], "part": part, **order}
    names = {"user_id": likes["user_id"].take(rows), "split": pa.array(PARTS).take(part)}
    return pa.table(names | indices)


def _sizes(split: pa.Table) -> dict[str, int]:
    sizes: dict[str, int] = {}
    for stage, parts in POSITIVES.items():
        users = split["user"].filter(pc.is_in(split["split"], pa.array(parts)))
        sizes |= {f"{stage}_likes": len(users), f"{stage}_users": len(users.unique())}
    return sizes


def _given_vectors(contexts: Mapping[str, Array], items: int) -> dict[str, Array]:
    vectors = {name: np.array(rows, dtype=np.float32) for name, rows in contexts.items()}
    for name, rows in vectors.items():
        if rows.ndim != 2 or len(rows) != items or not np.isfinite(rows).all():
            raise DataError(f"the {name} context needs a row of finite numbers for {items} items")
    return vectors


def _fitted_vectors(
    items: pa.Table, names: Sequence[str], settings: "ContextSettings | None", seed: int
) -> dict[str, Array]:
    if not (names := [name for name in names if name != "attributes"]):
        return {}
    from npr_spark.features.settings import ContextSettings  # it needs pydantic

    settings = settings or ContextSettings()
    fitted = fit_contexts(names, lambda kind: sample_in_memory(items, kind, seed), settings)
    return {name: context.transform(items)[0] for name, context in fitted.items()}


def _attributes(users: Any, user_ids: pa.Array) -> UserAttributes | None:
    table = to_table(users, "users", ["user_id", "attributes"])
    table = _typed(table, "users", {"user_id": user_ids.type, "attributes": TEXTS})
    table = table.append_column("user", pc.index_in(table["user_id"], user_ids))
    return UserAttributes.of(table.drop_null(), len(user_ids))
