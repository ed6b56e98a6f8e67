"""Prints docs/configuration.md from the config classes. `make docs` saves it."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict, is_dataclass
from typing import get_args

from pydantic import BaseModel, TypeAdapter
from pydantic.fields import FieldInfo

from npr_spark.config import Config
from npr_spark.config.sources import Items, Likes, Pictures, Source, Taxonomy, Users
from npr_spark.models import MODELS, config_class

INTRODUCTION = """\
# Configuration

<!-- `make docs` generates this page from npr_spark/config. -->

```sh
npr-spark JOB --config FILE [key=value ...]
```

The file is YAML, and only `warehouse` is required. An override takes a dotted key and a YAML value,
as in `train.contexts=[geo]`. Relative paths, in overrides too, are relative to the file. An unknown
key, a bad value or a missing file is refused in one line before Spark starts. `conf/` has examples,
and [sources.md](sources.md) says how sources are read."""


def section(title: str, model: type[BaseModel], prefix: str = "") -> str:
    head = [f"## {title}", "", "| key | default | meaning |", "| --- | --- | --- |"]
    return "\n".join([*head, *rows(model, prefix)])


def rows(model: type[BaseModel], prefix: str) -> Iterator[str]:
    for name, field in model.model_fields.items():
        nested = isinstance(field.default, BaseModel)
        if nested and model is Config:
            continue
        if field.description:
            meaning = " ".join(field.description.split())
            choices = [
                f"`{value}`" for value in get_args(field.annotation) if isinstance(value, str)
            ]
            meaning += f" One of {', '.join(choices)}." if choices else ""
            shown = "" if nested else default(field)
            yield f"| `{prefix}{name}` | {shown} | {meaning} |"
        if nested:
            yield from rows(type(field.default), f"{prefix}{name}.")


def model_rows() -> Iterator[str]:
    """Yield a row for each of the models' own settings, with each recipe's default."""
    defaults: dict[tuple[str, str], dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for recipe in MODELS:
        kind = config_class(recipe)
        meanings = {
            name: " ".join(schema["description"].split())
            for base in filter(is_dataclass, reversed(kind.__mro__))
            for name, schema in TypeAdapter(base).json_schema()["properties"].items()
            if "description" in schema
        }
        for name, value in asdict(kind()).items():
            shown = "" if value in (None, {}, []) else f"`{json.dumps(value)}` "
            defaults[name, meanings[name]][shown].append(recipe)
    for (name, meaning), recipes in defaults.items():
        shown = ", ".join(f"{value}({', '.join(names)})" for value, names in recipes.items())
        yield f"| `train.{name}` | {shown} | {meaning} |"


def default(field: FieldInfo) -> str:
    if field.is_required() or field.default in (None, {}, (), []):
        return ""
    return f"`{json.dumps(field.default, default=dict).strip(chr(34))}`"


def page() -> str:
    parts = [INTRODUCTION, section("General", Config)]
    for name, field in Config.model_fields.items():
        if isinstance(field.default, BaseModel):
            parts.append(section(name, type(field.default), f"{name}."))
        if name == "train":
            parts[-1] += "\n" + "\n".join(model_rows())
        if name == "sources":
            parts.append(
                "A source is a path, or a mapping of these keys. `pictures` is items or photos."
            )
            parts.append(section("A source", Source))
            parts[-1] += "\n" + "\n".join(
                row
                for kind in (Likes, Pictures, Items, Users, Taxonomy)
                for row, name in zip(
                    rows(kind, f"{kind.__name__.lower()}."), kind.model_fields, strict=True
                )
                if name in kind.__annotations__
            )
    return "\n\n".join(parts)


if __name__ == "__main__":
    print(page())
