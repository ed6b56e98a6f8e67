"""Loading of pretrained networks, which need the optional Transformers package."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from npr_spark.errors import ConfigError
from npr_spark.extras import require_extra
from npr_spark.ids import key_of

MODEL_SUFFIXES = (".json", ".safetensors", ".bin")


@dataclass(frozen=True)
class NetworkVersion:
    """One exact pretrained network. Vectors from two of them cannot be mixed."""

    name: str
    """A hub id or a folder."""
    revision: str
    """The hub's commit, or a hash of the folder's files."""

    @classmethod
    def resolve(cls, name: str, revision: str | None = None) -> Self:
        """Return the version that a folder holds now, or that a hub's branch, tag or commit is."""
        if Path(name).is_dir():
            return cls(name, _folder_hash(Path(name)))
        with _loading(name):
            from transformers.utils.hub import cached_file

            config = cached_file(name, "config.json", revision=revision)
        # The hub's cache keeps each commit's files in a folder of that name.
        return cls(name, Path(str(config)).parent.name)

    def require_unchanged(self) -> None:
        """Raise `ConfigError` if it is a folder that now holds another network."""
        if Path(self.name).is_dir() and self.resolve(self.name) != self:
            raise ConfigError(f"the files of the model {self.name} have changed")


def load_pretrained(name: str, preprocessor: str, revision: str | None = None) -> tuple[Any, Any]:
    """Return the preprocessor, of this Transformers class, and network at a hub id or folder."""
    with _loading(name):
        import transformers

        prepare = getattr(transformers, preprocessor).from_pretrained(name, revision=revision)
        network = transformers.AutoModel.from_pretrained(name, revision=revision)
    return prepare, network.float().eval()


@contextmanager
def _loading(name: str) -> Iterator[None]:
    require_extra("pretrained", f"the model {name}")
    try:
        yield
    except (OSError, ValueError) as error:
        cause = str(error).splitlines()[0]
        raise ConfigError(f"cannot load the model {name}: {cause}") from error


def _folder_hash(folder: Path) -> str:
    """Return a hash of the settings and weights in a folder, wherever it lies."""
    hashes = []
    for path in sorted(folder.iterdir()):
        if path.suffix in MODEL_SUFFIXES and path.is_file():
            with path.open("rb") as file:
                hashes.append((path.name, hashlib.file_digest(file, "sha256").hexdigest()))
    return key_of(hashes)
