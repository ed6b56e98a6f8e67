"""What differs on Databricks."""

import os

VOLUMES = "/Volumes/"


def on_databricks() -> bool:
    """Return whether this process runs on a Databricks cluster."""
    return "DATABRICKS_RUNTIME_VERSION" in os.environ


def is_volume(location: str) -> bool:
    """Return whether a path is in a Unity Catalog volume, which every machine opens alike."""
    return on_databricks() and location.startswith(VOLUMES)
