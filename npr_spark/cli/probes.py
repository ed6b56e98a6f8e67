"""Small trials of what the jobs lean on, for `check`. Each returns what it found, or raises."""

import re
import tempfile
from pathlib import Path
from uuid import uuid4

import pyarrow as pa
import pyarrow.parquet as pq
import torch
from mlflow import MlflowException
from pyspark.errors import PySparkException

from npr_spark.config import Config
from npr_spark.core.devices import chosen_device
from npr_spark.errors import SetupError
from npr_spark.extras import install_command
from npr_spark.storage import files, staging
from npr_spark.storage.parquet_files import READERS, choose_reader
from npr_spark.storage.registry import Registry
from npr_spark.workspace import Workspace

CREDENTIALS = "pyarrow takes its credentials and endpoint from the environment, not from Spark."


def reader(config: Config) -> str:
    """Read a small Parquet file as training would."""
    name = choose_reader(config.train.reader)
    with tempfile.TemporaryDirectory() as folder:
        pq.write_table(pa.table({"user": [1]}), file := str(Path(folder, "tuples.parquet")))
        try:
            list(READERS[name]([file]))
        except (ImportError, AttributeError, ValueError) as error:
            raise SetupError(
                f"{name} does not work with pyarrow {pa.__version__}: {error}. Set "
                f"train.reader=arrow, or run `{install_command('petastorm')}`."
            ) from error
    return f"{name}, on pyarrow {pa.__version__}"


def gpu(config: Config) -> str:
    """Say which device training will use, and try it."""
    if (device := chosen_device(config.train.device)).type == "cuda":
        torch.ones(1, device=device).sum().item()
        return f"training will use {torch.cuda.get_device_name(device)}"
    if torch.cuda.is_available():
        return "training will use the CPU, as train.device says"
    reason = "finds no GPU (see nvidia-smi)" if torch.version.cuda else "is built without CUDA"
    return f"training will use the CPU: PyTorch {torch.__version__} {reason}"


def registry(config: Config) -> str:
    """Ask MLflow for the champions."""
    uri = config.tracking_uri()
    try:
        store = Registry(config)
        found = map(store.find_champion, (store.image_model, store.product_model))
        return f"{uri}, with {sum(map(bool, found))} of 2 champions"
    except (MlflowException, OSError) as error:
        raise SetupError(
            f"{uri} does not answer: {str(error)[:200]}. Start the server, or correct "
            "mlflow.tracking_uri or MLFLOW_TRACKING_URI, and its credentials."
        ) from error


def delta(workspace: Workspace) -> str:
    """Look for a table in the warehouse."""
    state = "has" if workspace.warehouse.find("runs") else "has no"
    return f"Spark {workspace.spark.version} reads the warehouse, which {state} earlier runs"


def executors(workspace: Workspace) -> str:
    """Check that the executors import this package, and read what the driver writes."""
    probe = f"{workspace.warehouse.folder}/_check-{uuid4().hex}"
    try:
        files.write(probe, b"seen")
    except (OSError, ValueError) as error:
        raise SetupError(f"cannot write to {probe}: {error}. {CREDENTIALS}") from error

    def look(_: object) -> list[pa.RecordBatch]:
        return [pa.RecordBatch.from_pydict({"seen": [bool(files.content(probe))]})]

    try:
        looks = workspace.spark.range(1, numPartitions=1).mapInArrow(look, "seen boolean")
        seen = all(row.seen for row in looks.collect())
    except PySparkException as error:
        cause = (re.findall(r"^\w+Error: .*", str(error), re.MULTILINE) or [str(error)[:200]])[-1]
        raise SetupError(
            f"their Python fails: {cause}. Install npr-spark there, and point PYSPARK_PYTHON at it."
        ) from error
    finally:
        files.delete(probe)
    if not seen:
        raise SetupError(f"they cannot read the driver's files. {staging.ADVICE} {CREDENTIALS}")
    return f"they import npr-spark, and read {workspace.warehouse.folder}"
