"""The settings of `experiment`, `compare` and `tune`."""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import Field, PositiveFloat, PositiveInt, field_validator

from npr_spark.config.section import Location, Section
from npr_spark.config.sources import Source
from npr_spark.config.train import Train


class Experiment(Section):
    """The settings of `experiment`."""

    preset: Literal["full", "quick"] = "full"
    """`quick` has fewer tuples, steps and users, shorter curves and no footnote models."""
    test: float = Field(default=0.5, gt=0, le=0.7)
    """The share of likes that the models are scored on."""
    validation: float = Field(default=0.15, gt=0, lt=0.3)
    """The share of likes that steers their training."""
    train: dict[str, dict[str, Any]] = {}
    """`train` settings for each recipe, as in `{paper: {dropout: 0.6}, bpr: {l2: 0.01}}`."""

    def shares(self) -> dict[str, float]:
        """Return the held-out shares, as settings of `sample`."""
        return {"test": self.test, "validation": self.validation}

    @field_validator("train")
    @classmethod
    def _fit_their_recipes(cls, train: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
        for recipe, settings in train.items():
            if Train.model_validate({**settings, "recipe": recipe}).recency:
                raise ValueError("recency needs a split of its own, and all models share one")
        return train


class Strengths(Section):
    """MLlib's `alpha` and `regParam`."""

    alpha: PositiveFloat
    reg_param: PositiveFloat


class ALS(Section):
    """The settings of the ALS that `compare` fits."""

    rank: PositiveInt = 100
    """The width of its vectors."""
    iterations: int = Field(default=10, ge=1, le=20)
    """MLlib's `maxIter`. More than 20 would need a checkpoint folder."""
    candidates: list[Strengths] = Field(
        default=[
            Strengths(alpha=2, reg_param=0.5),
            Strengths(alpha=10, reg_param=1),
            Strengths(alpha=50, reg_param=3),
        ],
        min_length=1,
    )
    """With more than one, each is fitted, and the validation likes choose among them."""


class Compare(Section):
    """The settings of `compare`."""

    cutoff: datetime | None = None
    """Likes from this time on are held out. UTC, unless it has a zone."""
    share: float = Field(default=0.2, gt=0, lt=1)
    """With no cutoff, the share of the likes that is held out at random."""
    lists: dict[str, Source] = {}
    """Your own lists, by name. Each is a source with `user_id`, `rank` and `item_id`."""
    als: ALS | None = ALS()
    """MLlib's ALS for implicit feedback. `null` leaves it out."""

    @field_validator("cutoff")
    @classmethod
    def _with_a_zone(cls, cutoff: datetime | None) -> datetime | None:
        return cutoff and cutoff.replace(tzinfo=cutoff.tzinfo or UTC)


class Tune(Section):
    """The settings of `tune`."""

    method: Literal["grid", "optuna"] = "grid"
    """`grid` tries every combination, and `optuna` the range of each setting's values."""
    minutes: PositiveFloat = 30
    """Optuna's budget. A trial that passes it is dropped at the end of its epoch."""
    space: dict[str, Annotated[list[int | float | bool], Field(min_length=1)]] = {}
    """Values of `train` settings, as in `{dropout: [0.3, 0.6], l2.topic: [0.001, 0.01]}`. By
    default, a few for the recipe."""
    output: Location | None = None
    """Where the tuned config goes. By default, `_tune/tuned.yaml` in the warehouse."""
