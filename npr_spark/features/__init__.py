"""Items' contexts and image networks. They need no Spark."""

from typing import Literal

ContextName = Literal["geo", "nearby", "topic", "visual"]
