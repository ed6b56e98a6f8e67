"""`npr-spark init`: a commented config for the user's files."""

import math
import os
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import yaml

from npr_spark.cli import display
from npr_spark.cli.guesses import Guess, guess
from npr_spark.config.sources import NEEDS, Source, Sources
from npr_spark.errors import ConfigError
from npr_spark.extras import install_command, is_installed
from npr_spark.ingest import feedback
from npr_spark.ingest.headers import first_values, normalized, possible_headers, printable_names
from npr_spark.ingest.parsing import SHOWN_CHARACTERS

START = """\
# The columns below are guesses. `npr-spark check` shows how they are read.
# Paths are relative to this file. docs/configuration.md has every setting.
warehouse: ./warehouse  # a folder, a URL or catalog.schema

sources:
"""
END = """
recommend:
  k: 20  # the length of each list

# spark:
#   spark.driver.memory: 8g  # 3g by default
"""
NO_TEXT_MODEL = """
products:
  text_model: null  # for better lists, {} and delete this section
"""


def write_config(paths: Sequence[Path], config: Path) -> None:
    """Write a new config with a guess at each source among these files and folders."""
    if config.exists():
        raise ConfigError(f"{config} is there already. Name another file with --config.")
    files = [file for path in paths for file in _data_in(path, look_inside=True)]
    chosen = _best_for_each_source(files)
    if not chosen:
        raise ConfigError(
            "no file looks like likes (a user and an item on each row), or like photos and "
            "products. Name the folder or the files: Parquet, CSV, TSV, JSON or Delta."
        )
    text = START + "\n".join(_entries(chosen, config.parent)) + END
    if "products" in chosen and not is_installed("pretrained"):
        text += NO_TEXT_MODEL.format(install_command("pretrained"))
    config.parent.mkdir(parents=True, exist_ok=True)
    config.write_text(text, encoding="utf-8")

    taken = {each.path: each for each in chosen.values()}
    rows = ([file, *_verdict(taken.get(file))] for file in files)
    display.table(f"Wrote {config}", ["file", "source", "to fill in"], rows)
    display.heading(f"Next: npr-spark check --config {config}")


def _data_in(path: Path, look_inside: bool = False) -> Iterator[Path]:
    """Yield each possible source. A subfolder is one, and so is a folder of Spark's parts."""
    if not path.exists():
        raise ConfigError(f"there is no {path}")
    if look_inside and path.is_dir() and not _is_one_table(path):
        for child in sorted(path.glob("[!._]*")):
            yield from _data_in(child) if child.exists() else ()
    elif Source(path=str(path)).known_format():
        yield path


def _is_one_table(folder: Path) -> bool:
    return any(any(folder.glob(sign)) for sign in ("_delta_log", "part-*", "*=*/*"))


def _best_for_each_source(files: Sequence[Path]) -> dict[str, Guess]:
    guesses = filter(None, (guess(file, possible_headers(file)) for file in files))
    # Of equals, the largest: a file of test likes may lie beside the rest.
    ranked = sorted(guesses, key=lambda each: (each.strength, each.path.stat().st_size))
    best = {each.source: each for each in ranked}
    if "photos" in best and not {"products", "items"} & best.keys():
        best["items"] = Guess.of("items", best["photos"].path, best["photos"].columns, True)
    for name, needed in NEEDS.items():
        if needed not in best:
            best.pop(name, None)
    return best if {"likes", "photos"} & best.keys() else {}


def _entries(chosen: Mapping[str, Guess], folder: Path) -> Iterator[str]:
    for name, field in Sources.model_fields.items():
        meaning = " ".join(str(field.description).replace("`", "").split())
        lines = textwrap.wrap(meaning, 94, initial_indent="# ", subsequent_indent="# ")
        lines += _settings(chosen[name], folder) if name in chosen else [f"# {name}: {name}.csv"]
        yield "".join(f"  {line}\n" for line in lines)


def _settings(found: Guess, folder: Path) -> list[str]:
    path, folder = found.path.resolve(), folder.resolve()
    near = path.is_relative_to(folder.parent)
    lines = [f"path: {_quoted(os.path.relpath(path, folder) if near else str(path))}"]
    renamed = {ours: x for ours, x in found.matched.items() if normalized(ours) != normalized(x)}
    others = [name for name in printable_names(found.columns) if name not in found.matched.values()]
    roles, meanings = _feedback_drafts(found) if found.source == "likes" else ({}, [])
    renamed |= roles
    if renamed or found.lacking:
        lines.append("columns:  # our name: your name")
        lines += [f"  {ours}: {_quoted(theirs)}" for ours, theirs in renamed.items()]
        lines += [f"  {ours}: FILL_IN" for ours in found.lacking]
    lines += meanings
    if found.source == "users" and others:
        lines.append("# attributes: []  # the columns that the model may learn from")
    if others := [name for name in others if name not in roles.values()]:
        lines.append(f"# Its other columns: {_quoted(others)}")
    return [f"{found.source}:", *(f"  {line}" for line in lines)]


def _feedback_drafts(found: Guess) -> tuple[dict[str, str], list[str]]:
    """Guess what the likes' ratings, weights and events mean. Return `columns`, and more lines.

    A column with no good guess gets only a comment, so that `check` asks about it.
    """
    roles, lines = dict[str, str](), []
    for column in found.columns:
        if column in found.matched.values() or not (role := feedback.role_of(column)):
            continue
        if feedback.is_harmless(role, values := first_values(found.path, column)):
            continue
        shown = [value[:SHOWN_CHARACTERS] for value in values[: feedback.SHOWN_VALUES]]
        lines.append(f"# {_quoted(column)} holds {_quoted(shown)}.")
        guessed = feedback.draft(role, values)
        if guessed and guessed[0] not in roles and feedback.finds_likes(guessed[1]):
            ours, settings = guessed
            roles[ours] = column
            lines.append(f"# A guess, to be checked. {feedback.RULES[ours]}")
            lines += feedback.setting_lines(settings)
        else:
            lines.append("# Explain it with `where`, `events` or `ignore`: see docs/sources.md.")
    return roles, lines


def _verdict(found: Guess | None) -> list[object]:
    return [found.source, found.lacking] if found else ["left out", None]


def _quoted(value: object) -> str:
    """Return YAML on one line, so that a name cannot end its comment."""
    return yaml.safe_dump(
        value, default_style='"', default_flow_style=True, allow_unicode=True, width=math.inf
    ).strip()
