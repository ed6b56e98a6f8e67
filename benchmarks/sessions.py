"""The same work through each kind of session, and the image model through MLflow's doors."""

import json
import re
import sys
from pathlib import Path

from pyspark.sql import SparkSession

from benchmarks import processes, servers
from benchmarks.data_sets import DataSet
from benchmarks.measure import Rows, new_folder, timed
from benchmarks.plain_session import plain_session
from npr_spark.config import load_config
from npr_spark.storage import session

MODEL = "models:/npr-spark-images@champion"
SCHEMA = "spark_catalog.recs"


def sessions(data: Path, output: Path) -> Rows:
    """Seconds from a running session to the lists. A notebook's has Spark's own defaults."""
    for name in ("movielens", "gowalla"):
        each = DataSet.load(data / name)
        for kind in ("command line", "notebook", "connect"):
            folder = new_folder(output, "session")
            config = processes.minimal_config(folder, each.sources())
            if kind == "command line":
                found = {"seconds": _on_the_command_line(config)}
            else:
                command = sys.executable, "-m", "benchmarks.sessions", kind, config
                processes.measured(command, folder / "run.log")
                found = json.loads((folder / "seconds.json").read_text())
            tables = folder / ("spark-warehouse/recs.db" if kind == "connect" else "warehouse")
            quality = each.quality_of_table(tables / "image_recommendations")
            yield {"data set": name, "session": kind, **found, **quality}


def _on_the_command_line(config: Path) -> float:
    """Return the seconds up to the lists. `ingest` includes the start, and two jobs overlap."""
    took = {job: cost["seconds"] for job, cost in processes.run(config).jobs.items()}
    (start,) = re.findall(r"Spark started in ([\d.]+)", config.with_name("run.log").read_text())
    together = max(took["features"], took["sample"])
    return took["ingest"] - float(start) + together + took["train"] + took["recommend"]


def _fit_and_recommend(spark: SparkSession, config: Path, *overrides: str) -> dict[str, float]:
    from npr_spark import Recommender

    recommender = Recommender.from_file(spark, config, *overrides)
    return {"seconds": timed(lambda: recommender.fit().recommend())[1]}


def _in_a_notebook(config: Path) -> dict[str, float]:
    import mlflow

    spark = plain_session()
    seconds, settings = _fit_and_recommend(spark, config), load_config(config)
    mlflow.set_tracking_uri(settings.tracking_uri())
    users = spark.read.parquet(settings.sources.likes.path).select("user_id").distinct()
    lists = users.select(mlflow.pyfunc.spark_udf(spark, MODEL)("user_id"))
    seconds["spark_udf"] = timed(lists.write.format("noop").mode("overwrite").save)[1]

    rows, port = [row.asDict() for row in users.take(500)], servers.free_port()
    serve = servers.BIN / "mlflow", "models", "serve", "-m", MODEL, "-p", port
    with servers.serving([*serve, "--env-manager=local"], port, config.with_name("serve.log")):
        servers.invoke(port, rows)
        each = sorted(timed(lambda row=row: servers.invoke(port, [row]))[1] for row in rows[:51])
        batch = timed(lambda: servers.invoke(port, rows))[1]
    return seconds | {"HTTP, median row": each[len(each) // 2], "HTTP, 500 rows": batch}


def _through_connect(config: Path) -> dict[str, float]:
    with servers.connect_server(config.parent) as server:
        spark = session.start_spark({"spark.remote": server})
        seconds = _fit_and_recommend(spark, config, f"warehouse={SCHEMA}")
        spark.stop()
    return seconds


if __name__ == "__main__":
    kind, file = sys.argv[1], Path(sys.argv[2])
    found = _through_connect(file) if kind == "connect" else _in_a_notebook(file)
    file.with_name("seconds.json").write_text(json.dumps(found))
