"""The built-in signals. To add one, write its file and list its class here."""

from npr_spark.models.hybrid.signal import Signal
from npr_spark.models.hybrid.signals.attributes import Attributes
from npr_spark.models.hybrid.signals.contexts import Context
from npr_spark.models.hybrid.signals.item_knn import ItemKNN
from npr_spark.models.hybrid.signals.latent import Latent
from npr_spark.models.hybrid.signals.popularity import LogPopularity

SIGNALS: list[type[Signal]] = [Latent, Context, LogPopularity, Attributes, ItemKNN]
