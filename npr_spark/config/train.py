"""The settings of training."""

from dataclasses import fields
from typing import Any, Literal, Self, get_args

from pydantic import (
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from npr_spark.config.section import Section, Share
from npr_spark.models.recipes.presets import PRESETS, WITHOUT_ITEM_CONTEXTS, Settings

RecipeName = Literal["default", "paper", "bpr", "ncf", "mlp"]
ContextName = Literal["geo", "nearby", "topic", "visual"]
Block = Literal["latent", "item", ContextName]


class Train(Section):
    """A setting that is left out takes the recipe's value."""

    recipe: RecipeName = "default"
    """`paper` is NPR or C-NPR as published, and the rest are its baselines. `sample` draws the
    tuples for this recipe."""
    reader: Literal["auto", "petastorm", "arrow"] = "auto"
    """`auto` is Petastorm where it is installed."""
    device: str = Field(default="auto", pattern=r"^(auto|cpu|cuda(:\d+)?)$")
    """`auto` is CUDA where there is one."""
    workers: PositiveInt = 1
    """One trains on the driver. More train as Spark tasks, whose rendezvous listens on every
    address of their machines."""
    checkpoint_seconds: NonNegativeFloat = 60
    """The least time between checkpoints, which are saved at the ends of epochs."""
    contexts: list[Literal[ContextName, "attributes"]] | None = None
    """The contexts to use. By default, all that the data has, less `nearby` outside the default
    recipe. `ncf` and `mlp` take no item context."""
    factors: PositiveInt | None = None
    """The width of the latent vectors."""
    epochs: PositiveInt | None = None
    """The most passes over the training likes. Validation usually stops sooner."""
    final_epochs: PositiveInt | None = None
    """Further passes over all the likes, before the model is registered."""
    batch_size: PositiveInt | None = None
    """A step's users on each worker in the default recipe, or its tuples in all in the others."""
    learning_rate: PositiveFloat | None = None
    """For Adagrad in the default recipe, SGD in `bpr`, and Adam in the others."""
    temperature: PositiveFloat | None = None
    """Of the softmax. By default, chosen on the validation likes."""
    shared_negatives: PositiveInt | None = None
    """Random items that a batch's likes are ranked against."""
    neighbours: PositiveInt | None = None
    """Co-liked items kept for each item."""
    colike_memory_mb: PositiveFloat | None = None
    """The most that the neighbours may take. A large catalog keeps fewer for each item."""
    index_from_items: int | None = Field(default=None, ge=1000)
    """A catalog of this many items or more gets an index, and is not scored whole."""
    recency: bool | None = None
    """Let a user's latest likes count for more. `sample` then holds out each user's latest."""
    warm_start: bool | None = None
    """Start from the champion, where its split, contexts and factors are the same."""
    dropout: Share | None = None
    """On the embeddings."""
    relu: bool | None = None
    """`false` is the paper's NPR-noact."""
    l2: dict[Block, NonNegativeFloat] | None = None
    """λ by block (`latent`, `item` and the contexts), or one for all. By default, 1e-4 for
    `paper`, and the paper's values for `bpr`."""

    def settings(self) -> Settings:
        return PRESETS[self.recipe](**self.overrides())

    def overrides(self) -> dict[str, Any]:
        """The recipe's settings that were given."""
        return self.model_dump(
            exclude={"recipe", "reader", "device", "workers", "checkpoint_seconds", "contexts"},
            exclude_none=True,
        )

    def machinery(self) -> Self:
        """The default recipe, with this reader on this device."""
        return type(self)(reader=self.reader, device=self.device)

    def needs_negatives(self) -> bool:
        return self.recipe != "default"

    @field_validator("l2", mode="before")
    @classmethod
    def _for_every_block(cls, l2: object) -> object:
        return dict.fromkeys(get_args(Block), l2) if isinstance(l2, int | float | str) else l2

    @model_validator(mode="after")
    def _fit_the_recipe(self) -> Self:
        allowed = {field.name for field in fields(PRESETS[self.recipe])}
        if foreign := sorted(self.overrides().keys() - allowed):
            raise ValueError(f"the {self.recipe} recipe has no {', '.join(foreign)}")
        if self.recipe in WITHOUT_ITEM_CONTEXTS and set(self.contexts or ()) - {"attributes"}:
            raise ValueError(f"the {self.recipe} recipe takes no item context")
        return self
