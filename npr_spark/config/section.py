"""What all parts of the configuration share."""

import os
import re
from pathlib import Path
from typing import Annotated
from urllib.parse import urlparse
from urllib.request import url2pathname

from pydantic import AfterValidator, Field, ValidationInfo

from npr_spark.credentials import redacted
from npr_spark.settings import Section as Section
from npr_spark.settings import Share as Share


def is_url(location: str) -> bool:
    """Return whether a location has a scheme, as `s3a://bucket/key` and `dbfs:/folder` do."""
    scheme, colon, _ = location.partition(":/")
    return bool(colon) and len(scheme) > 1 and "/" not in scheme


def is_schema(name: str) -> bool:
    """Return whether a name is `catalog.schema`. A part may be in backticks, as in SQL."""
    return bool(re.fullmatch(r"(\w+|`[^`/]+`)\.(\w+|`[^`/]+`)", name))


def in_sparks_own_catalog(schema: str) -> bool:
    """Return whether a schema is in `spark_catalog`."""
    return schema.replace("`", "").startswith("spark_catalog.")


def _schema_or_resolved(warehouse: str, info: ValidationInfo) -> str:
    return warehouse if is_schema(warehouse) else _resolved(warehouse, info)


def _resolved(location: str, info: ValidationInfo) -> str:
    if location.startswith("file:/"):
        location = url2pathname(urlparse(location).path)
    if is_url(location):
        if redacted(location) != location:
            raise ValueError(
                "give credentials to Spark or the environment, not in a URL that it logs"
            )
        return location.rstrip("/")
    return str(_beside_config(location, info))


def _hub_id_or_folder(name: str, info: ValidationInfo) -> str:
    folder = _beside_config(name, info)
    return str(folder) if folder.is_dir() else name


def _beside_config(path: str, info: ValidationInfo) -> Path:
    folder = (info.context or {}).get("folder", Path.cwd())
    return (folder / os.path.expanduser(path)).resolve()  # noqa: PTH111 (Path's raises on `~x`)


Location = Annotated[str, Field(min_length=1), AfterValidator(_resolved)]
"""A URL, or a path that is relative to the config file."""

SchemaOrLocation = Annotated[str, Field(min_length=1), AfterValidator(_schema_or_resolved)]

ModelName = Annotated[str, Field(min_length=1), AfterValidator(_hub_id_or_folder)]
