"""Contexts: what an item's place, text and pixels add to the model (§5.3)."""

from npr_spark.core.contexts.context import Context
from npr_spark.core.contexts.regions import Regions
from npr_spark.core.contexts.topics import Topics
from npr_spark.core.contexts.visual import Visual

CONTEXTS: dict[str, type[Context]] = {"geo": Regions, "topic": Topics, "visual": Visual}
