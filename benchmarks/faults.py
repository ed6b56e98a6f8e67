"""Real `npr-spark run` processes that are killed, run out of disk, lose MLflow or run at once.

It runs in Linux namespaces of its own, with loopback alone and a small disk for the warehouse.
After each fault a separate Spark session reads the lists, and the same command is run again.
"""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks import processes, synthetic
from benchmarks.measure import Rows, new_folder
from npr_spark.core.synthetic import synthetic_likes, synthetic_shop
from npr_spark.storage.session import start_spark
from npr_spark.tables import IMAGE_LISTS, PRODUCT_LISTS

SETTINGS = "products.text_model=null", "train.checkpoint_seconds=0", "train.temperature=0.2"
SERVER = "http://127.0.0.1:5055"
FREE_KB = (0, 400, 1500)
# A run is killed when a file of this pattern appears, which is in the middle of that step.
KILL_POINTS = {
    "ingest, writing likes": "likes/_writing/*",
    "ingest, between its tables": "items/_delta_log/*.json",
    "features, between its tables": "context_transforms/_delta_log/*.json",
    "sample, writing tuples": "tuples/_writing/*",
    "train, after an epoch": "_checkpoints/*.safetensors",
    "train, storing the model": "_mlflow/artifacts/*/artifacts/model/MLmodel",
    "recommend, writing": f"{IMAGE_LISTS}/_writing/*",
    "recommend, between its commits": f"{IMAGE_LISTS}/_delta_log/*.json",
    "products, writing": f"{PRODUCT_LISTS}/_writing/*",
    "products, between its commits": f"{PRODUCT_LISTS}/_delta_log/*.json",
    "report, once written": "_report/*",
}


def every_fault(_data: Path, output: Path) -> Rows:
    folder = new_folder(output, "faults")
    unshare, _, *rest = processes.LOOPBACK_ONLY
    command = unshare, "-rnm", *rest, sys.executable, "-m", "benchmarks.faults", folder
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        yield from map(json.loads, process.stdout)
    if process.returncode:
        sys.exit(f"the faults failed: see {folder}")


class Site:
    """Synthetic users, who like a few more photos each night."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.warehouse, self.runs, self.nights = folder, folder / "warehouse", 0, 0
        self.warehouse.mkdir()
        subprocess.run(
            ["mount", "-t", "tmpfs", "-o", "size=200m", "tmpfs", self.warehouse], check=True
        )
        (self.likes, items), (photos, products) = (
            synthetic_likes(600, 400, 12_000, 16),
            synthetic_shop(50),
        )
        tables = {"likes": self.likes, "items": items, "photos": photos, "products": products}
        self.config = processes.minimal_config(folder, synthetic.write(tables, folder))
        self.reader = start_spark({"spark.master": "local[1]"}, little_data=True)

    def next_night(self) -> None:
        self.nights += 1
        (self.folder / "photos.parquet").touch()  # or the products would be skipped
        users = self.likes["user_id"].unique()
        more = {"user_id": users, "item_id": [f"photo-{self.nights:04}"] * len(users)}
        pq.write_table(
            pa.concat_tables([self.likes, pa.table(more)]), self.folder / "likes.parquet"
        )

    def start(self, *overrides: str) -> subprocess.Popen[bytes]:
        self.runs += 1
        command = *processes.NPR_SPARK, "run", "--config", self.config, *SETTINGS, *overrides
        retries = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1"}  # it would wait minutes for the server
        with (self.folder / f"{self.runs}.log").open("w") as log:
            return subprocess.Popen(
                command, stdout=log, stderr=log, env=os.environ | retries, start_new_session=True
            )

    def until(self, process: subprocess.Popen[bytes], pattern: str) -> None:
        def state() -> set[tuple[Path, int]]:
            with suppress(FileNotFoundError):
                return {(file, file.stat().st_mtime_ns) for file in self.warehouse.glob(pattern)}
            return set()

        before = state()
        while process.poll() is None and state() <= before:
            time.sleep(0.001)

    def outcome(self, fault: str, *exit_codes: int) -> None:
        """A table is whole if it is from one run, with every user's list at its full length."""
        row: dict[str, object] = {"fault": fault, "exit": list(exit_codes)}
        for name, users in {IMAGE_LISTS: 600, PRODUCT_LISTS: 50}.items():
            lists = self.reader.read.format("delta").load(str(self.warehouse / name)).toPandas()
            ranks = lists.groupby("user_id")["rank"].agg(["max", "count"])
            full = len(ranks) == users and (ranks["max"] == ranks["count"]).all()
            even = name != IMAGE_LISTS or len(lists) == users * 20
            whole = full and even and lists["generated_at"].nunique() == 1
            row[name] = int(lists["model_version"].max()) if whole else "BROKEN"
        row["resumed"] = "resumes after" in (self.folder / f"{self.runs}.log").read_text()
        print(json.dumps(row), flush=True)


def kills(site: Site) -> None:
    site.next_night()
    for name, pattern in KILL_POINTS.items():
        site.until(process := site.start(), pattern)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        site.outcome(f"killed in {name}", process.wait())
    site.outcome("the rerun", site.start().wait())


def full_disks(site: Site) -> None:
    site.next_night()
    for free in FREE_KB:
        ballast = site.warehouse / "ballast"
        with ballast.open("wb") as file:
            os.posix_fallocate(
                file.fileno(), 0, shutil.disk_usage(site.warehouse).free - free * 1024
            )
        site.outcome(f"{free} kB free", site.start().wait())
        ballast.unlink()
    site.outcome("the rerun, twice at once", *(run.wait() for run in [site.start(), site.start()]))


def lost_server(site: Site) -> None:
    remote = f"mlflow.tracking_uri={SERVER}"
    with mlflow_server(site.folder):
        site.until(process := site.start(remote), "_checkpoints/*.safetensors")
    site.outcome("MLflow stopped in train", process.wait())
    with mlflow_server(site.folder):
        site.outcome("the rerun", site.start(remote).wait())


@contextmanager
def mlflow_server(folder: Path) -> Iterator[None]:
    command = sys.executable, "-m", "mlflow", "server", "--port", "5055", "--workers", "1"
    stores = "--backend-store-uri", f"sqlite:///{folder}/server.db"
    quiet = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with (folder / "server.log").open("a") as log:
        server = subprocess.Popen(
            [*command, *stores],
            cwd=folder,
            env=quiet,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    try:
        while server.poll() is None:
            with suppress(OSError), urllib.request.urlopen(f"{SERVER}/health"):
                break
            time.sleep(0.5)
        yield
    finally:
        os.killpg(server.pid, signal.SIGKILL)
        server.wait()


if __name__ == "__main__":
    first_night = Site(Path(sys.argv[1]))
    first_night.outcome("none", first_night.start().wait())
    for faults in (kills, full_disks, lost_server):
        faults(first_night)
