"""Storing arrays with no pickle: safetensors for numbers, Parquet for ids, JSON for the rest.

safetensors is imported on use, so that a model can be fitted on a machine without it.
"""

import json
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy import sparse

from npr_spark.core.arrays import Array
from npr_spark.extras import import_class, import_path

Stored = TypeVar("Stored")

ARRAYS_FILE, FIELDS_FILE, CLASS_FILE = "arrays.safetensors", "fields.json", "class.json"
CSR_PARTS = ("data", "indices", "indptr", "shape")


def pack(arrays: Mapping[str, Any]) -> bytes:
    """Return NumPy arrays or PyTorch tensors, by name, in the safetensors format."""
    from safetensors.numpy import save

    return save(_on_host(arrays))


def unpack(content: bytes) -> dict[str, Array]:
    """Return the arrays that `pack` stored."""
    from safetensors.numpy import load

    return load(content)


def save_fields(value: Any, folder: Path) -> None:
    """Write a dataclass to a folder.

    A field may hold a NumPy array, a tensor, a CSR matrix, an Arrow array, anything that JSON
    can, another such dataclass, or a dict of those dataclasses.
    """
    from safetensors.numpy import save_file

    folder.mkdir(parents=True, exist_ok=True)
    arrays: dict[str, Any] = {}
    plain = {}
    hints = get_type_hints(type(value))
    for field in fields(value):
        name, content = field.name, getattr(value, field.name)
        if isinstance(content, sparse.csr_array):
            arrays |= {f"{name}.{part}": getattr(content, part) for part in CSR_PARTS}
        elif isinstance(content, np.ndarray) or _is_tensor(type(content)):
            arrays[name] = content
        elif isinstance(content, pa.Array):
            pq.write_table(pa.table({name: content}), folder / f"{name}.parquet")
        elif is_dataclass(content):
            save_object(content, folder / name)
        elif _holds_dataclasses(hints[name]):
            plain[name] = list(content)
            for number, member in enumerate(content.values()):
                save_object(member, folder / name / str(number))
        else:
            plain[name] = content
    save_file(_on_host(arrays), folder / ARRAYS_FILE)
    (folder / FIELDS_FILE).write_text(json.dumps(plain), encoding="utf-8")


def load_fields(kind: type[Stored], folder: Path) -> Stored:
    """Read the dataclass that `save_fields` wrote. A field that is not there takes its default."""
    from safetensors import safe_open

    values = json.loads((folder / FIELDS_FILE).read_text(encoding="utf-8"))
    arrays = safe_open(folder / ARRAYS_FILE, "np")
    stored = set(arrays.keys())
    for name, hint in get_type_hints(kind).items():
        options = (hint, *get_args(hint))  # it may be optional
        if name in stored and any(map(_is_tensor, options)):
            # PyTorch maps the file, so the workers on a machine share one copy.
            values[name] = safe_open(folder / ARRAYS_FILE, "pt").get_tensor(name)
        elif name in stored:
            values[name] = arrays.get_tensor(name)
        elif f"{name}.indptr" in stored:
            *parts, shape = (arrays.get_tensor(f"{name}.{part}") for part in CSR_PARTS)
            values[name] = sparse.csr_array(tuple(parts), shape=tuple(shape))
        elif (file := folder / f"{name}.parquet").exists():
            values[name] = pq.ParquetFile(file).read()[name].combine_chunks()
        elif _holds_dataclasses(hint):
            values[name] = {
                key: load_object(get_args(hint)[1], folder / name / str(number))
                for number, key in enumerate(values[name])
            }
        elif (folder / name / CLASS_FILE).exists():
            values[name] = load_object(next(filter(is_dataclass, options)), folder / name)
    return kind(**values)


def save_object(value: Any, folder: Path) -> None:
    """Write a dataclass as `save_fields` does, with the import path of its class."""
    save_fields(value, folder)
    (folder / CLASS_FILE).write_text(json.dumps(import_path(type(value))), encoding="utf-8")


def load_object(base: Any, folder: Path) -> Any:
    """Read what `save_object` wrote, whose class has to be `base` or a subclass of it."""
    path = json.loads((folder / CLASS_FILE).read_text(encoding="utf-8"))
    return load_fields(import_class(path, base), folder)


def _is_tensor(kind: Any) -> bool:
    """Tell by name, since callers that hold no tensors do without importing PyTorch."""
    return isinstance(kind, type) and "torch.Tensor" in map(import_path, kind.__mro__)


def _holds_dataclasses(hint: Any) -> bool:
    return get_origin(hint) is dict and is_dataclass(get_args(hint)[1])


def _on_host(arrays: Mapping[str, Any]) -> dict[str, Array]:
    return {
        name: np.asarray(array.numpy(force=True) if _is_tensor(type(array)) else array, order="C")
        for name, array in arrays.items()
    }
