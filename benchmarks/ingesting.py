"""`ingest` on large files, on files past its limits, and on public files as they are found."""

import gzip
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import yaml

from benchmarks import processes, synthetic
from benchmarks.measure import Rows, new_folder

EXAMPLES = Path(__file__).parents[1] / "conf" / "sources"
SMALL_HEAP, HUGE_MB = "spark.spark.driver.memory=1g", 2000


def sizes(_data: Path, output: Path) -> Rows:
    """Synthetic likes with timestamps, of which one in a thousand has no item."""
    for times in (1, 10):
        users, items, count = (times * size for size in (28_000, 22_000, 1_070_000))
        likes = synthetic.like_table(synthetic.like_matrix(users, items, count))
        rng = np.random.default_rng(0)
        likes = likes.append_column("timestamp", pa.array(rng.integers(1e9, 2e9, len(likes))))
        holed = pa.array(likes["item_id"].to_numpy(), mask=rng.random(len(likes)) < 0.001)
        for kind, write in {"parquet": pq.write_table, "csv": pyarrow.csv.write_csv}.items():
            folder = new_folder(output, f"ingest-{times}-{kind}")
            write(likes.set_column(1, "item_id", holed), folder / f"likes.{kind}")
            cost = processes.run(
                processes.minimal_config(folder, {"likes": f"likes.{kind}"}), "ingest"
            )
            yield {"likes": len(likes), "format": kind, **cost.jobs["ingest"]}


def limits(_data: Path, output: Path) -> Rows:
    """Each is refused with a heap of 1 GB. The first two unpack to a field of 2 GB."""
    folder, filler = new_folder(output, "limits"), gzip.compress(b"x" * 10**6) * HUGE_MB
    np.lib.format.open_memmap(folder / "wide.npy", "w+", np.float32, (1, 10**9))  # a sparse file
    (folder / "ids.csv").write_text("user_id,item_id\n1,1\n")
    (folder / "field.csv.gz").write_bytes(gzip.compress(b'item_id,title\n1,"') + filler)
    (folder / "line.json.gz").write_bytes(gzip.compress(b'{"item_id": 1, "title": "') + filler)
    (folder / "deep.txt").write_text("a > " * 10**6)
    shop = {"photos": {"path": "ids.csv", "columns": {"photo_id": "item_id", "tags": "item_id"}}}
    shop["products"] = {"path": "ids.csv", "columns": {"title": "item_id"}}
    for name, sources in {
        "CSV field": {"likes": "ids.csv", "items": "field.csv.gz"},
        "JSON line": {"likes": "ids.csv", "items": "line.json.gz"},
        "vector width": {"likes": "ids.csv", "items": {"path": "ids.csv", "vectors": "wide.npy"}},
        "tree depth": {**shop, "taxonomy": "deep.txt"},
    }.items():
        config, log = processes.minimal_config(folder, sources), folder / "ingest.log"
        command = *processes.NPR_SPARK, "ingest", "--config", config, SMALL_HEAP
        cost = processes.measured(command, log, exit_code=1)
        yield {"past the limit on": name, **cost.row(), "says": log.read_text().splitlines()[-1]}


def as_found(data: Path, output: Path) -> Rows:
    """The configs of conf/sources, on DATA/as-found. Likes that it lacks are made up."""
    folder = new_folder(output, "as-found")
    (folder / "data").mkdir()
    (folder / "conf" / "sources").mkdir(parents=True)
    for found in (data / "as-found").iterdir():
        (folder / "data" / found.name).symlink_to(found.resolve())
    photos = [line.split("\t")[1] for line in (folder / "data/yfcc100m-25-columns.tsv").open()]
    pictures = [path.stem for path in (folder / "data/exif/").rglob("*.jpg")]
    rows = (f"{n % 50},{item}\n" for n, item in enumerate([*photos, *pictures]))
    (folder / "data" / "likes.csv").write_text("user_id,item_id\n" + "".join(rows))
    for name in ("movielens", "yfcc100m", "image-folder"):
        config = folder / "conf" / "sources" / f"{name}.yaml"
        config.write_text((EXAMPLES / config.name).read_text())
        processes.run(config, "ingest", f"warehouse={name}")
        tables = [*yaml.safe_load(config.read_text())["sources"], "rejected"]
        yield {
            "config": name,
            **{t: len(pq.read_table(config.with_name(name) / t)) for t in tables},
        }
