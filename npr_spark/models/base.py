"""The base class of every model: fitting, recommending, explaining and storing."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, get_type_hints

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import torch

from npr_spark.core.arrays import Array
from npr_spark.core.devices import chosen_device
from npr_spark.errors import ConfigError, DataError
from npr_spark.extras import import_class, import_path
from npr_spark.limits import LIST_LENGTH
from npr_spark.models import in_memory
from npr_spark.models.attribute_lifts import AttributeLifts, fan_counts, log_lifts
from npr_spark.models.configs import ModelConfig
from npr_spark.models.versions import shards
from npr_spark.models.versions.item_side import ItemSide
from npr_spark.models.versions.manifest import ITEM_SIDE, Manifest
from npr_spark.ranking.reasons import reasons
from npr_spark.ranking.scorer import Popularity, Scorer, Users
from npr_spark.training.data import TrainingData
from npr_spark.training.process_group import SINGLE_PROCESS, ProcessGroup
from npr_spark.training.splits import PARTS, POSITIVES, Stage
from npr_spark.training.trainer import Report, no_report

if TYPE_CHECKING:
    import pandas as pd

MODEL_FILE = "model.json"
DEFAULT_K = 20


@dataclass(frozen=True)
class WarmStart:
    """An earlier model's held-out checkpoint, and what its `learned` returned."""

    items: ItemSide
    learned: Mapping[str, float]


class Model(ABC):
    """A recommender. It takes its settings as a config or by name, as in `Hybrid(factors=64)`.

    A subclass annotates `config` with its own `ModelConfig`, and implements `fit_held_out`,
    `fit_all` and `scorer`. Those work on indices: only this class sees the user's ids.
    """

    config: ModelConfig
    data: TrainingData
    group: ProcessGroup
    rng: np.random.Generator

    def __init__(
        self,
        config: ModelConfig | None = None,
        *,
        seed: int = 0,
        device: str | torch.device = "auto",
        **settings: Any,
    ) -> None:
        if settings:
            config = self._checked((asdict(config) if config else {}) | settings)
        self.config = config or self.config_class()()
        self.seed, self.device = seed, chosen_device(str(device))
        self.stage: Stage | None = None  # the last that it was fitted on
        self._snapshot: tuple[ItemSide, pa.Table] | None = None

    @classmethod
    def config_class(cls) -> type[ModelConfig]:
        """Return the class of its settings."""
        return get_type_hints(cls)["config"]

    # What a model implements.

    def build(self, start: WarmStart | None) -> None:  # noqa: B027 (it is optional)
        """Set up the untrained model for `self.data`. A model may ignore `start`."""

    @abstractmethod
    def fit_held_out(self, report: Report) -> None:
        """Train on the training likes, steered by the validation likes. Report each epoch."""

    @abstractmethod
    def fit_all(self, report: Report) -> None:
        """Continue briefly on every like."""

    @abstractmethod
    def scorer(self) -> Scorer:
        """Return what it has learned of the items. Further training may change it."""

    def user_vectors(self, users: Array) -> Array:
        """Return a float32 row for each user index: by default, marks of their attributes."""
        return self.data.attributes_of(users)

    def learned(self) -> dict[str, float]:
        """Return what validation decided, which the train job logs as metrics."""
        return {}

    # Fitting.

    def fit(self, likes: Any, items: Any = None, users: Any = None, **options: Any) -> Self:
        """Fit on tables in memory. `in_memory.training_data` describes them and the options."""
        with torch.random.fork_rng(devices=[]):  # a caller's draws must not follow our seed
            for _ in self.fit_stages(self.training_data(likes, items, users, **options)):
                pass
        return self

    def training_data(
        self, likes: Any, items: Any = None, users: Any = None, **options: Any
    ) -> TrainingData:
        """Return the arguments of `fit` as data for `fit_stages`."""
        return in_memory.training_data(self.config, likes, items, users, seed=self.seed, **options)

    def prepare(
        self,
        data: TrainingData,
        group: ProcessGroup = SINGLE_PROCESS,
        start: WarmStart | None = None,
    ) -> None:
        """Take the data and set up the untrained model, as `fit_stages` does first."""
        self.stage, self._snapshot = None, None
        torch.manual_seed(self.seed)
        self.data, self.group = data, group
        self.rng = np.random.default_rng([self.seed, group.rank])
        self.build(start)

    def fit_stages(
        self,
        data: TrainingData,
        reporter: Callable[[Stage], Report] = lambda _: no_report,
        group: ProcessGroup = SINGLE_PROCESS,
        start: WarmStart | None = None,
    ) -> Iterator[Stage]:
        """Fit on a stream of tuples, yielding `train` and then `final` as each stage ends.

        At `train` the model is the held-out checkpoint, and at `final` it has seen every like.
        """
        self.prepare(data, group, start)
        self.fit_held_out(reporter("train"))
        self.stage = "train"
        yield "train"
        self.fit_all(reporter("final"))
        self.stage, self._snapshot = "final", None
        yield "final"

    # Using a fitted model.

    def recommend(self, users: Any, k: int = DEFAULT_K) -> "pd.DataFrame":
        """Return `user_id`, `rank`, `item_id`, `score` and `source`, with k rows for each user.

        `users` is a list of ids, or a table of `user_id` with any of the list columns `liked`
        (the latest first), `exclude` and `attributes`. A user's likes are never listed.
        """
        items, rows = self.snapshot()[0], self._rows(users)
        lists = items.recommend(rows, _checked_length(k))
        lists = lists.sort_by([("row", "ascending"), ("rank", "ascending")])
        return lists.set_column(0, "user_id", rows["user_id"].take(lists["row"])).to_pandas()

    def explain(self, user: str | int, k: int = DEFAULT_K) -> "pd.DataFrame":
        """Return a known user's list with `nearest_like`, and a column for each reason.

        A reason says how much one signal raised the item above the user's average item.
        """
        items, rows = self.snapshot()[0], self._rows([user])
        if rows["vector"].null_count:
            raise DataError(f"the model has no likes of user {user!r}")
        lists = items.recommend(rows, _checked_length(k)).select(["rank", "item_id", "score"])
        listed = np.array(pc.index_in(lists["item_id"], items.item_ids), dtype=np.int64)
        found = reasons(items.scorer, items.users(rows), listed, np.asarray(lists["score"]))
        nearest = items.item_ids.take(found.nearest_likes).to_pylist() or None
        return lists.to_pandas().assign(nearest_like=nearest, **found.added)

    def snapshot(self) -> tuple[ItemSide, pa.Table]:
        """Return the fitted item side, and a shard row for each user."""
        if not self._snapshot:
            rows = pa.concat_tables(shard for _, shard in self._shards())
            self._snapshot = ItemSide(self.data.item_ids, self.scorer(), *self._fallbacks()), rows
        return self._snapshot

    # Storing.

    def save(self, folder: str | Path) -> None:
        """Write the fitted model to a new or empty folder, with no pickle."""
        items, rows = self.snapshot()
        folder = Path(folder)
        if folder.is_file() or any(folder.glob("*")):
            raise ConfigError(f"{folder} is not empty")
        shards.write(folder, 0, rows)
        items.save(folder / ITEM_SIDE)
        id_types = str(rows["user_id"].type), str(items.item_ids.type)
        Manifest(1, len(rows), len(items.item_ids), *id_types, DEFAULT_K, "").save(folder)
        model = {"class": import_path(type(self)), "seed": self.seed, "config": asdict(self.config)}
        (folder / MODEL_FILE).write_text(json.dumps(model, indent=2))

    @classmethod
    def load(cls, folder: str | Path, device: str = "cpu") -> Self:
        """Read the model that `save` wrote."""
        folder = Path(folder)
        if not (folder / MODEL_FILE).is_file():
            raise DataError(f"{folder} holds no saved model")
        Manifest.load(folder)  # which refuses a later format
        saved = json.loads((folder / MODEL_FILE).read_text())
        kind = import_class(saved["class"], cls)
        model = kind(seed=saved["seed"], device=device, **saved["config"])
        rows = pq.ParquetFile(folder / shards.shard_file(0)).read()
        model._snapshot = ItemSide.load(folder / ITEM_SIDE, device), rows
        return model

    def export(self, folder: Path, manifest: Manifest) -> None:
        """Write a model version, a bucket of users at a time. Every process has to call it."""
        for number, rows in self._shards():
            shards.write(folder, number, rows)
        fallbacks = self._fallbacks()
        if self.group.is_rank_zero:
            ItemSide(self.data.item_ids, self.scorer(), *fallbacks).save(folder / ITEM_SIDE)
            manifest.save(folder)

    @classmethod
    def _checked(cls, settings: Mapping[str, Any]) -> ModelConfig:
        from pydantic import ValidationError

        if unknown := settings.keys() - cls.config_class().names():
            raise ConfigError(f"{cls.__name__} has no setting {min(unknown)}")
        try:
            return cls.config_class().checked(settings)
        except ValidationError as error:
            first = error.errors()[0]
            name = ".".join(map(str, first["loc"])) or cls.__name__
            raise ConfigError(f"{name}: {first['msg'].removeprefix('Value error, ')}") from None

    def _seen_parts(self) -> list[str]:
        if not self.stage:
            raise DataError("the model is not fitted yet. Call fit.")
        return list(POSITIVES[self.stage])

    def _shards(self) -> Iterator[tuple[int, pa.Table]]:
        seen = self._seen_parts()
        for number, bucket in self.data.own_buckets(self.group):
            users = Users(self.user_vectors(bucket.users), bucket.likes(seen))
            unseen = {part: bucket.likes([part]) for part in PARTS if part not in seen}
            yield number, shards.to_rows(bucket.user_ids(), users, unseen)

    def _fallbacks(self) -> tuple[Popularity, AttributeLifts | None]:
        """Return what ranks a user who has no likes, from the likes of all processes."""
        seen, attributes, items = self._seen_parts(), self.data.attributes, self.data.items
        counts = np.zeros(items, dtype=np.int64)
        for _, bucket in self.data.own_buckets(self.group):
            counts += np.bincount(bucket.likes(seen).indices, minlength=items)
        popularity = Popularity(self.group.total(torch.from_numpy(counts)))
        if not attributes:
            return popularity, None
        likes = ((each.users, each.likes(seen)) for _, each in self.data.own_buckets(self.group))
        fans = self.group.total(torch.from_numpy(fan_counts(attributes, likes, items)))
        lifts = torch.from_numpy(log_lifts(fans.numpy()))
        return popularity, AttributeLifts(attributes.values, lifts)

    def _rows(self, users: Any) -> pa.Table:
        """Return the shard rows of the asked users, with the lists that the caller gave."""
        items, known = self.snapshot()
        asked = in_memory.asked_users(users, known["user_id"].type, items.item_ids.type)
        places = pc.index_in(asked["user_id"], known["user_id"])
        for name in ("vector", "likes"):
            asked = asked.append_column(name, known[name].take(places))
        return items.with_stored_likes(asked)


def _checked_length(k: int) -> int:
    if not (isinstance(k, int | np.integer) and 1 <= k <= LIST_LENGTH):
        raise ConfigError(f"k has to be a whole number from 1 to {LIST_LENGTH:,}, not {k!r}")
    return int(k)
