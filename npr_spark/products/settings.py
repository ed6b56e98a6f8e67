"""The settings of a product model."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

DEFAULT_TEXT_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


class ProductSettings(BaseModel):
    """What a `ProductModel` ranks, and how."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    method: Literal["default", "huim", "argo"] = Field(
        default="default", description="`huim` and `argo` follow the paper."
    )
    depth: int | None = Field(
        default=None, ge=0, description="The layers that `huim` fuses; all, if unset."
    )
    space: Literal["categories", "brands"] = Field(
        default="categories", description="The tree whose topics are ranked."
    )
    k: int = Field(default=10, ge=1, description="Products in a list.")
    per_topic: int = Field(default=2, ge=1, description="Products from each subcategory.")
    ignore: tuple[str, ...] = Field(
        default=(), description="Tags for the default method to ignore, besides its own list."
    )
    seed: int = Field(default=0, description="Orders products of equal priority.")
    text_model: str | None = Field(
        default=DEFAULT_TEXT_MODEL, description="The sentence encoder: a hub id or a folder."
    )


class EnrichmentSettings(BaseModel):
    """How photos borrow the tags of similar photos."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    neighbours: int = Field(default=15, ge=1, description="Similar photos that vote.")
    least_votes: int = Field(default=2, ge=1, description="Neighbours that must share a tag.")
    least_similarity: float = Field(
        default=0.2, gt=0, le=1, description="The cosine below which a photo is no neighbour."
    )
    tags: int = Field(default=5, ge=1, description="The most tags that a photo borrows.")
    probes: int = Field(default=16, ge=1, description="Cells searched in a large pool.")
