"""The models of the paper's experiments (§6.2 to §6.7), each as the settings that make it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

LETTERS = {"visual": "V", "topic": "T", "geo": "G"}
FAMILIES = {"NPR": "paper", "BPR": "bpr"}
FOOTNOTES = {
    "TNPR, LDA": ("topic", "lda"),
    "VNPR, autoencoder": ("visual", "autoencoder"),
    "VNPR, unreduced": ("visual", "unreduced"),
}
OURS = "default recipe"
NEGATIVES = 10

Changes = dict[str, dict[str, Any]]
"""Settings, by section of the config."""


@dataclass(frozen=True)
class Preset:
    """How much of the experiment to run, and on what schedules."""

    draws_per_like: float
    curves: Mapping[int, Sequence[float]]
    """For Figure 10: the draws a like to try with each number of negatives."""
    footnotes: bool
    most_users: int
    train: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """By recipe."""


FEWER_STEPS = {"batch_size": 4096, "learning_rate": 4e-3}
PRESETS = {
    "full": Preset(5, {1: (1, 2, 5, 10, 20), 10: (1, 2, 5)}, footnotes=True, most_users=20_000),
    "quick": Preset(
        2,
        {1: (1, 5), 10: (2,)},
        footnotes=False,
        most_users=3000,
        train={
            "paper": FEWER_STEPS,
            "bpr": {"epochs": 40, "learning_rate": 0.06},  # as far in all as the full schedule
            "ncf": FEWER_STEPS | {"epochs": 8},
            "mlp": FEWER_STEPS | {"epochs": 8},
        },
    ),
}


def curve_point(family: str, negatives: int, draws: float) -> str:
    """Return the name of a model of Figure 10."""
    return f"{family}-{negatives}, {draws:g} draws a like"


def paper_grid(preset: Preset, contexts: Collection[str]) -> dict[str, Changes]:
    """Return each model that the items' contexts allow, by name. Two may have the same settings."""

    def model(
        recipe: str,
        *chosen: str,
        draws: float = preset.draws_per_like,
        negatives: int = NEGATIVES,
        **settings: Any,
    ) -> Changes:
        train = {"recipe": recipe, "contexts": list(chosen), **settings}
        return {"train": train, "sample": {"draws_per_like": draws, "negatives": negatives}}

    grid = {OURS: model("default", *contexts)}
    present = [name for name in LETTERS if name in contexts]
    for family, recipe in FAMILIES.items():
        grid[family] = model(recipe)
        grid |= {LETTERS[name] + family: model(recipe, name) for name in present}
        if present:
            grid[f"C-{family}"] = model(recipe, *present)
    grid |= {"NPR-noact": model("paper", relu=False), "NCF": model("ncf"), "MLP": model("mlp")}
    for family, recipe in FAMILIES.items():
        for negatives, sizes in preset.curves.items():
            for draws in sizes:
                point = model(recipe, draws=draws, negatives=negatives)
                grid[curve_point(family, negatives, draws)] = point
    for name, (context, method) in FOOTNOTES.items():
        if preset.footnotes and context in contexts:
            grid[name] = model("paper", context) | {"features": {context: {"method": method}}}
    return grid
