"""Visual features of image files from a pretrained network."""

from collections.abc import Iterable
from itertools import islice

import pyarrow as pa
import torch

from npr_spark.core.pretrained import load_pretrained
from npr_spark.features.images.decoding import FEATURES_SCHEMA, DecodedImage, decode_image
from npr_spark.limits import IMAGE_PIXELS


class ImageNetwork:
    """A Transformers vision model, named by hub id or folder, without its classifier."""

    def __init__(
        self,
        name: str,
        revision: str | None = None,
        batch_size: int = 16,
        max_pixels: int = IMAGE_PIXELS,
    ) -> None:
        self._prepare, self._network = load_pretrained(name, "AutoImageProcessor", revision)
        self._batch_size = batch_size
        self._max_pixels = max_pixels

    def extract(self, contents: Iterable[bytes | None]) -> pa.Table:
        """Return a row of `FEATURES_SCHEMA` for each file, with `visual` or `problem` null."""
        # Each image shrinks to the network's input before the next is decoded.
        prepared = (self._prepared(decode_image(file, self._max_pixels)) for file in contents)
        rows: list[dict[str, object]] = []
        while batch := list(islice(prepared, self._batch_size)):
            features = iter(self._features([pixels for _, pixels in batch if pixels is not None]))
            rows += [
                row if pixels is None else row | {"visual": next(features)} for row, pixels in batch
            ]
        return pa.Table.from_pylist(rows, FEATURES_SCHEMA)

    def _prepared(self, image: DecodedImage) -> tuple[dict[str, object], torch.Tensor | None]:
        if image.pixels is None:
            return {"problem": image.problem}, None
        inputs = self._prepare(image.pixels, return_tensors="pt")
        return {"latitude": image.latitude, "longitude": image.longitude}, inputs.pixel_values

    def _features(self, images: list[torch.Tensor]) -> list[object]:
        if not images:
            return []
        with torch.inference_mode():
            output = self._network(pixel_values=torch.cat(images))
        # ViT checkpoints lack the pooler's dense layer, which would be random on every load.
        untrained = hasattr(getattr(self._network, "pooler", None), "dense")
        features = output.last_hidden_state[:, 0] if untrained else output.pooler_output
        return list(features.flatten(1).numpy())
