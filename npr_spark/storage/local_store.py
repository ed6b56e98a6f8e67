"""MLflow's SQLite store, whose artifacts lie in a warehouse's `_mlflow` folder."""

import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

from npr_spark.config import Config
from npr_spark.config.schema import DATABASE, sqlite_uri
from npr_spark.storage import files

ARTIFACTS = "/_mlflow/artifacts"
# Where MLflow keeps a run's absolute location: table, column, and the column that names the run.
LOCATIONS = [
    ("runs", "artifact_uri", "run_uuid"),
    ("model_versions", "source", "run_id"),
    ("model_versions", "storage_location", "run_id"),
]


def create_whole(database: Path) -> None:
    """Create an empty store, by copying one that was made before if there is one."""
    import mlflow  # `image_model_folder` is quick only without it

    template = files.cache_file(f"mlflow-{mlflow.__version__}.db")
    # MLflow makes its tables in many steps, and cannot open a file that lacks the later ones.
    with tempfile.TemporaryDirectory(dir=database.parent) as scratch:
        made = Path(scratch, database.name)
        if template and template.exists():
            shutil.copyfile(template, made)
        else:
            mlflow.MlflowClient(sqlite_uri(made))
            if template:
                files.copy_whole(made, template)
        with closing(sqlite3.connect(made)) as store, store:  # MLflow's own default experiment
            artifacts = (database.parent / "artifacts").as_uri()
            store.execute("UPDATE experiments SET artifact_location = ?", (artifacts,))
        if not database.exists():
            made.rename(database)


def image_model_folder(config: Config, version: int) -> Path | None:
    """Return the folder of a version's files, without the seconds that MLflow takes to import.

    It is None unless the warehouse's own store plainly has that version. Then ask the registry.
    """
    folder = config.mlflow_folder()
    if not (folder and (database := folder / DATABASE).exists()):
        return None
    if config.mlflow.registry_uri or config.tracking_uri() != sqlite_uri(database):
        return None
    query = "SELECT name, run_id FROM model_versions WHERE version = ?"
    with closing(sqlite3.connect(database, timeout=60)) as store:
        run_ids = dict(store.execute(query, (version,)))
    name = config.mlflow.image_model
    # Our model's name has a suffix if another warehouse took the plain one.
    if name not in run_ids or any(other.startswith(f"{name}-") for other in run_ids):
        return None
    return next(folder.glob(f"artifacts/{run_ids[name]}/artifacts/model/data/*"), None)


def root_of(uri: str) -> str | None:
    """Return the warehouse's artifact folder that a URI lies in, if it lies in one."""
    before, found, _ = uri.rpartition(ARTIFACTS)
    return before + found if found and uri.startswith("file:") else None


def relocate(database: Path, artifacts: Path, came_along: bool) -> None:
    """Point the store at the runs whose files have been copied or moved to `artifacts`.

    A store that did not come along may serve the original too, so it follows only a move.
    MLflow's API cannot change these columns.
    """
    new_root = artifacts.as_uri()
    with closing(sqlite3.connect(database, timeout=60)) as store, store:
        runs = store.execute("SELECT run_uuid, experiment_id, artifact_uri FROM runs").fetchall()
        for run_id, experiment_id, uri in runs:
            old_root = root_of(uri)
            if old_root in (None, new_root) or not (artifacts / run_id).is_dir():
                continue
            if not came_along and Path(url2pathname(urlparse(uri).path)).exists():
                continue
            for table, column, key in LOCATIONS:
                store.execute(
                    f"UPDATE {table} SET {column} = replace({column}, ?, ?) WHERE {key} = ?",
                    (old_root, new_root, run_id),
                )
            store.execute(
                "UPDATE experiments SET artifact_location = ? WHERE experiment_id = ?",
                (new_root, experiment_id),
            )
