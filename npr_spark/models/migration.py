"""Opening the item side of a stored model, also one of format 3."""

import math
from collections.abc import Mapping
from pathlib import Path

import pyarrow.parquet as pq
import torch
from safetensors.torch import load_file
from torch import Tensor

from npr_spark.core.devices import chosen_device
from npr_spark.models.attribute_lifts import AttributeLifts
from npr_spark.models.bpr import BiasedFactors
from npr_spark.models.cnpr import BranchMean
from npr_spark.models.hybrid.blend import Blend, SecondStage
from npr_spark.models.hybrid.signal import ItemBias, Signal
from npr_spark.models.hybrid.signals.attributes import Attributes
from npr_spark.models.hybrid.signals.contexts import Context, HasContext
from npr_spark.models.hybrid.signals.item_knn import EVIDENCE, ItemKNN
from npr_spark.models.hybrid.signals.latent import Latent
from npr_spark.models.hybrid.signals.popularity import LogPopularity
from npr_spark.models.ncf import PerceptronScores
from npr_spark.models.versions.item_side import ATTRIBUTES, ItemSide, read_items
from npr_spark.models.versions.manifest import Manifest
from npr_spark.ranking.scorer import Factors, Scorer

# What format 3's second stage read after the signals' scores, in its order.
FEATURES_3 = [
    *(f"colikes.{name}" for name in EVIDENCE[1:]),
    "popularity.fan_activity",
    "popularity.fan_mainstream",
    "latent.fan_fit",
    "colikes.neighbour_strength",
    "latent.to_leaders",
    "latent.to_nearest_leaders",
    "latent.to_nearest_like",
    "latent.to_near_likes",
    "blend",
    "activity",
]


def load_item_side(folder: Path, manifest: Manifest, device: str = "cpu") -> ItemSide:
    """Read the item side in a folder, in whichever format its manifest names."""
    if manifest.format_version != 3:
        return ItemSide.load(folder, device)
    (file,) = folder.glob("*.safetensors")
    scorer = _scorer(file.stem, load_file(file), manifest.contexts).to(chosen_device(device))
    attributes = None
    if (inside := folder / ATTRIBUTES).is_dir():
        values = pq.ParquetFile(inside / "values.parquet").read()["value"].combine_chunks()
        attributes = AttributeLifts(values, load_file(inside / "lifts.safetensors")["lifts"])
    item_ids, popularity = read_items(folder)
    return ItemSide(item_ids, scorer, popularity, attributes)


def _scorer(kind: str, old: dict[str, Tensor], contexts: dict[str, int]) -> Scorer:
    """Return the scorer of a file that format 3 named by its kind, with all values as tensors."""
    if kind == "reranked":
        return _blend(old, contexts)
    if kind == "cnpr":
        return BranchMean(relu=bool(old.pop("relu")), contexts=contexts, **old)
    if kind == "bpr":
        return BiasedFactors(contexts=contexts, **old)
    if kind == "perceptron":
        factors, *layers = old.pop("layout").tolist()
        share = float(old.pop("tower_share"))
        return PerceptronScores(factors=factors, layers=layers, tower_share=share, **old)
    return Factors(**old)


def _blend(old: Mapping[str, Tensor], contexts: Mapping[str, int]) -> Blend:
    """Return the hybrid, whose dense signals format 3 held as columns of one matrix."""
    factors, lifts = int(old["taste_widths"][0]), int(old["attribute_count"])
    widths = [factors, *contexts.values(), 1, 1, *(1 for _ in contexts), lifts]
    blocks = map(torch.Tensor.contiguous, old["vectors"].split(widths, dim=1))
    activity, mainstream, fit, strength = old["traits"].T.contiguous()
    pooling = old["pooling"]

    signals: dict[str, Signal] = {}
    signals["latent"] = Latent(reason="latent", vectors=next(blocks), pooling=pooling, fan_fit=fit)
    whitenings = old["context_scales"].split(list(contexts.values()))
    for name, scales in zip(contexts, whitenings, strict=True):
        signals[name] = Context(reason=name, vectors=next(blocks), pooling=pooling, scales=scales)
    signals["popularity"] = LogPopularity(
        reason="popularity", vectors=next(blocks), fan_activity=activity, fan_mainstream=mainstream
    )
    signals["hubness"] = ItemBias(reason="popularity", vectors=next(blocks))
    for name in contexts:
        signals[f"has_{name}"] = HasContext(reason=name, vectors=next(blocks))
    if lifts:
        signals["attributes"] = Attributes(reason="attributes", vectors=next(blocks))
    signals["colikes"] = ItemKNN(
        reason="colikes",
        nearest=old["nearest"],
        strengths=old["strengths"],
        neighbour_strength=strength,
    )

    inputs = [*(f"{name}.score" for name in signals), *FEATURES_3]
    mean, spread = old["activity_scale"].tolist()
    half_life = float(old["half_life"])
    return Blend(
        signals,
        old["weights"],
        activity_mean=mean,
        activity_spread=spread,
        half_life=half_life if math.isfinite(half_life) else None,
        second_stage=SecondStage(inputs, old["first_layer"], old["first_bias"], old["last_layer"]),
        index=old["index"].numpy() if len(old["index"]) else None,
    )
