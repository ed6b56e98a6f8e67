"""The settings of the item contexts. Light to import, since every config holds them."""

from typing import Literal

from pydantic import Field, PositiveInt

from npr_spark.settings import Section


class Geo(Section):
    """Settings of the regions."""

    bandwidth_km: float | None = Field(default=None, ge=0.01)
    """The mean-shift bandwidth. By default, chosen from the data. The paper uses 100."""
    max_regions: int = Field(default=256, ge=1, le=4096)
    """Only the densest regions are kept. An item belongs to the nearest of them."""


class Nearby(Section):
    """Settings of the features that measure distance."""

    dimensions: int = Field(default=256, ge=2, le=4096)
    """More make the measure of closeness less noisy."""
    bandwidth_km: float | None = Field(default=None, ge=0.01)
    """The distance at which closeness fades. By default, chosen from the data."""


class Topic(Section):
    """Settings of the vector of an item's words."""

    method: Literal["pca", "lda"] = "pca"
    """How the words are reduced."""
    dimensions: PositiveInt = 256
    """Components or topics. The paper uses 100 for its small set and 500 for its large one."""
    min_items: PositiveInt = 3
    """Drop terms that fewer items have."""
    max_terms: PositiveInt = 100_000
    """Keep only this many of the most frequent terms."""


class Visual(Section):
    """Settings of the vector of an item's pixels."""

    method: Literal["pca", "autoencoder", "unreduced"] = "pca"
    """How the vector is reduced."""
    dimensions: PositiveInt = 128
    """Of the reduced vector."""


class ContextSettings(Section):
    """The settings of each context, under its name."""

    geo: Geo = Geo()
    nearby: Nearby = Nearby()
    topic: Topic = Topic()
    visual: Visual = Visual()
