"""The settings of training. Each model declares its own, which are further keys of `train`."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import (
    ConfigDict,
    Field,
    NonNegativeFloat,
    PositiveInt,
    ValidationError,
    field_validator,
    model_validator,
)

from npr_spark.errors import SetupError
from npr_spark.features import ContextName
from npr_spark.models import MODELS, config_class, model_class
from npr_spark.models.configs import ModelConfig
from npr_spark.settings import Section

if TYPE_CHECKING:
    from npr_spark.models.base import Model


class Train(Section):
    """Which model to train, where, and with which of its own settings changed."""

    model_config = ConfigDict(extra="allow")

    recipe: str = "default"
    """The model. `default` is the hybrid, `paper` is NPR or C-NPR as published, and `bpr`, `ncf`,
    `mlp` and `popularity` are baselines. Your own goes by its import path. `sample` draws the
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

    def settings(self) -> ModelConfig:
        """Return the model's own settings, with its defaults for those that were not given."""
        return config_class(self.recipe).checked(self._given())

    def new_model(self, seed: int, device: Any = None) -> "Model":
        """Return an unfitted model, on the given device or else on the configured one."""
        return model_class(self.recipe)(self.settings(), seed=seed, device=device or self.device)

    def machinery(self) -> Self:
        """Return the default recipe, with this reader on this device."""
        return type(self)(reader=self.reader, device=self.device)

    def needs_negatives(self) -> bool:
        """Return whether the model trains on tuples with negatives."""
        return config_class(self.recipe).needs_negatives

    @property
    def recency(self) -> bool:
        """Whether the model wants each user's likes in order, with the latest held out."""
        return getattr(self.settings(), "recency", False)

    @property
    def warm_start(self) -> bool:
        """Whether the model starts from the champion."""
        return getattr(self.settings(), "warm_start", False)

    def _given(self) -> dict[str, Any]:
        """Return the model's own settings that were given. A null stands for the default."""
        return {name: x for name, x in (self.model_extra or {}).items() if x is not None}

    @field_validator("recipe")
    @classmethod
    def _names_a_model(cls, recipe: str) -> str:
        if recipe not in MODELS and "." not in recipe:
            raise ValueError(f"Input should be one of {', '.join(MODELS)}, or an import path")
        return recipe

    @model_validator(mode="after")
    def _fit_the_recipe(self) -> Self:
        assert self.model_extra is not None
        try:
            self._refuse_foreign_keys()
            settings = self.settings()
        except SetupError as error:  # a model or a signal cannot be imported
            raise ValueError(str(error)) from None
        if not settings.item_contexts and set(self.contexts or ()) - {"attributes"}:
            raise ValueError(f"the {self.recipe} recipe takes no item context")
        checked = asdict(settings)
        self.model_extra.update({name: checked[name] for name in self._given()})
        return self

    def _refuse_foreign_keys(self) -> None:
        if not (foreign := (self.model_extra or {}).keys() - config_class(self.recipe).names()):
            return
        if unknown := foreign.difference(*(config_class(recipe).names() for recipe in MODELS)):
            raise ValidationError.from_exception_data(
                "Train", [{"type": "extra_forbidden", "loc": (k,), "input": k} for k in unknown]
            )
        if given := sorted(foreign.intersection(self._given())):
            raise ValueError(f"the {self.recipe} recipe has no {', '.join(given)}")
