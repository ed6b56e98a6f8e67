"""Loading of pretrained networks, which need the optional Transformers package."""

from typing import Any

from npr_spark.errors import ConfigError, SetupError


def load_pretrained(name: str, preprocessor: str) -> tuple[Any, Any]:
    """The preprocessor (by its Transformers class name) and network at a hub id or folder."""
    try:
        import transformers
    except ImportError as error:
        raise SetupError(f"the model {name} needs: pip install '.[pretrained]'") from error
    try:
        prepare = getattr(transformers, preprocessor).from_pretrained(name)
        return prepare, transformers.AutoModel.from_pretrained(name, dtype="float32").eval()
    except (OSError, ValueError) as error:
        cause = str(error).splitlines()[0]
        raise ConfigError(f"cannot load the model {name}: {cause}") from error
