"""Where this process runs, and the environment variables for one of our own."""

import os

ENVIRONMENT = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_LOGGING_LEVEL": "WARNING",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
    "HF_HUB_VERBOSITY": "error",
    "TRANSFORMERS_VERBOSITY": "error",
    # Threads that spin while they wait make training many times slower on a busy machine.
    "GOMP_SPINCOUNT": "10000",
    "THP_MEM_ALLOC_ENABLE": "1",  # PyTorch's large tensors get huge pages, which clear faster
}
VOLUMES = "/Volumes/"


def set_environment() -> None:
    """Set our variables, unless they are set already."""
    for name, value in ENVIRONMENT.items():
        os.environ.setdefault(name, value)


def on_databricks() -> bool:
    """Return whether this process runs on a Databricks cluster."""
    return "DATABRICKS_RUNTIME_VERSION" in os.environ


def is_volume(location: str) -> bool:
    """Return whether a path is in a Unity Catalog volume, which every machine opens alike."""
    return on_databricks() and location.startswith(VOLUMES)
