"""Environment variables for a process of our own. Those that are set already stay."""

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


def set_environment() -> None:
    """Set our variables, unless they are set already."""
    for name, value in ENVIRONMENT.items():
        os.environ.setdefault(name, value)
