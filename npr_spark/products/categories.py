"""A catalog's category paths without the levels that name one product or one brand."""

from npr_spark.products.trees import Levels


def shared_levels(levels: Levels, title: str, brand: str) -> Levels:
    """`Shoes > Acme Shoes > Acme Runner (Red)` is `Shoes`, for the Acme Runner."""
    title, brand = " ".join(title.casefold().split()), brand.casefold()
    if levels and _is_title(levels[-1].casefold(), title):
        levels = levels[:-1]
    if len(levels) > 1 and _is_brand(levels[-1].casefold(), levels[-2].casefold(), title, brand):
        levels = levels[:-1]
    return levels


def _is_title(level: str, title: str) -> bool:
    """The title, with a variant in brackets after it, or either of those cut short."""
    if level.endswith("..."):
        start = level.removesuffix("...").rstrip()
        return title.startswith(start) or start.startswith(title)
    return level == title or level.startswith(f"{title} (")


def _is_brand(level: str, parent: str, title: str, brand: str) -> bool:
    """The brand alone, or the parent's name again after the brand or the title's first words."""
    maker = level.removesuffix(f" {parent}")
    return maker == brand or (maker != level and f"{title} ".startswith(f"{maker} "))
