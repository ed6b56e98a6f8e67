"""Prints docs/configuration.md from the config classes. `make docs` saves it."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from typing import get_args

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from npr_spark.config import Config
from npr_spark.config.sources import Source, Taxonomy
from npr_spark.core.recipes.presets import PRESETS

INTRODUCTION = """\
# Configuration

<!-- `make docs` generates this page from npr_spark/config. -->

```sh
npr-spark JOB --config FILE [key=value ...]
```

The file is YAML, and only `warehouse` is required. An override takes a dotted key and a YAML value,
as in `train.contexts=[geo]`. Relative paths, in overrides too, are relative to the file. An unknown
key, a bad value or a missing file is refused in one line before Spark starts. `conf/` has examples,
and [data.md](data.md) says how sources are read."""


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
            shown = "" if nested else default(prefix + name, field)
            yield f"| `{prefix}{name}` | {shown} | {meaning} |"
        if nested:
            yield from rows(type(field.default), f"{prefix}{name}.")


def default(key: str, field: FieldInfo) -> str:
    by_recipe = [
        f"`{json.dumps(settings[name])}` ({recipe})" if settings[name] else f"({recipe})"
        for recipe, preset in PRESETS.items()
        if (name := key.removeprefix("train.")) != key and name in (settings := asdict(preset()))
    ]
    if by_recipe or field.is_required() or field.default in (None, {}, ()):
        return ", ".join(by_recipe)
    return f"`{json.dumps(field.default).strip(chr(34))}`"


def page() -> str:
    parts = [INTRODUCTION, section("General", Config)]
    for name, field in Config.model_fields.items():
        if isinstance(field.default, BaseModel):
            parts.append(section(name, type(field.default), f"{name}."))
        if name == "sources":
            parts.append("Each source is a path, or a mapping of the keys below.")
            parts.append(section("A source", Source))
            parts[-1] += "\n" + "\n".join(
                row for row in rows(Taxonomy, "taxonomy.") if "odp" in row.lower()
            )
    return "\n\n".join(parts)


if __name__ == "__main__":
    print(page())
