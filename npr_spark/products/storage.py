"""Dataclasses of arrays as files: safetensors for numbers, Parquet for ids, JSON for text."""

import json
from pathlib import Path
from typing import Any, TypeVar, get_type_hints

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from safetensors.numpy import load_file, save_file
from scipy import sparse

Part = TypeVar("Part")

_CSR_ARRAYS = ("data", "indices", "indptr", "shape")


def save_part(part: object, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    tensors: dict[str, Any] = {}
    plain = {}
    for name in get_type_hints(type(part)):
        value = getattr(part, name)
        if isinstance(value, sparse.csr_array):
            tensors |= {f"{name}.{array}": getattr(value, array) for array in _CSR_ARRAYS}
        elif isinstance(value, np.ndarray):
            tensors[name] = value
        elif isinstance(value, pa.Array):
            pq.write_table(pa.table({name: value}), folder / f"{name}.parquet")
        else:
            plain[name] = value
    contiguous = {name: np.ascontiguousarray(value) for name, value in tensors.items()}
    save_file(contiguous, folder / "arrays.safetensors")
    (folder / "fields.json").write_text(json.dumps(plain), encoding="utf-8")


def load_part(kind: type[Part], folder: Path) -> Part:
    tensors = load_file(folder / "arrays.safetensors")
    fields = json.loads((folder / "fields.json").read_text(encoding="utf-8"))
    for name, hint in get_type_hints(kind).items():
        if hint is sparse.csr_array:
            *arrays, shape = (tensors[f"{name}.{array}"] for array in _CSR_ARRAYS)
            fields[name] = sparse.csr_array(tuple(arrays), shape=tuple(shape))
        elif hint is pa.Array:
            fields[name] = pq.read_table(folder / f"{name}.parquet")[name].combine_chunks()
        elif name in tensors:
            fields[name] = tensors[name]
    return kind(**fields)
