import shutil
from contextlib import nullcontext
from types import SimpleNamespace

import photo_site
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml

from benchmarks.servers import connect_server
from npr_spark.cli.runner import run_command
from npr_spark.config import load_config
from npr_spark.storage.session import start_spark
from npr_spark.workspace import Workspace


@pytest.fixture(scope="session")
def spark(pytestconfig, tmp_path_factory):
    folder = tmp_path_factory.mktemp("spark")
    with connect_server(folder) if pytestconfig.getoption("connect") else nullcontext() as server:
        local = {"spark.master": "local[2]", "spark.sql.warehouse.dir": folder}
        session = start_spark({"spark.remote": server} if server else local, little_data=True)
        yield session
        session.stop()


@pytest.fixture(scope="session")
def workspace_in(spark):
    """A workspace in a folder. A source that is an Arrow table is saved there as Parquet."""

    def make(folder, sources, *overrides):
        folder.mkdir(exist_ok=True)
        for name, source in sources.items():
            if isinstance(source, pa.Table):
                pq.write_table(source, folder / f"{name}.parquet")
        paths = {n: f"{n}.parquet" if isinstance(s, pa.Table) else s for n, s in sources.items()}
        settings = {"warehouse": "ware house é", "sources": paths}
        (folder / "config.yaml").write_text(yaml.safe_dump(settings))
        return Workspace(spark, load_config(folder / "config.yaml", overrides))

    return make


@pytest.fixture(scope="session")
def command(spark):
    """Run a command as the command line does, in this process. Returns its workspace."""

    def run(name, config, *overrides, arguments=()):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("npr_spark.storage.session.start_spark", lambda *_: spark)
            patch.setattr("npr_spark.cli.display.show_progress", lambda: None)
            return run_command(name, config, overrides, *arguments)

    return run


@pytest.fixture(scope="session")
def fitted_site(spark, command, tmp_path_factory):
    """The photo site after one `run`: its `config` file and `workspace`. Tests only read it."""
    config = photo_site.write(tmp_path_factory.mktemp("site"))
    scheduler = spark.sparkContext._jsc.sc().dagScheduler()
    before = scheduler.numTotalJobs()
    command("run", config)
    return SimpleNamespace(
        config=config,
        workspace=Workspace(spark, load_config(config)),
        spark_jobs=scheduler.numTotalJobs() - before,
    )


@pytest.fixture(scope="session")
def copy_of_site(fitted_site, tmp_path_factory):
    """Copy the fitted site, with its tables and models, and return the copy's config file."""

    def copy():
        folder = tmp_path_factory.mktemp("copy") / "site"
        return shutil.copytree(fitted_site.config.parent, folder) / fitted_site.config.name

    return copy


@pytest.fixture
def forget_tables(spark):
    """Delta caches each table's log, and would not see files that a test changes under it."""
    return spark._jvm.org.apache.spark.sql.delta.DeltaLog.clearCache
