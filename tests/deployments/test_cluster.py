"""Prepares the jars and the environment as docs/spark-submit.md says, and runs cluster.py."""

import site
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.processes import LOOPBACK_ONLY
from benchmarks.servers import BIN, environment
from npr_spark.storage.jvm import DELTA_PACKAGE

ROOT = Path(__file__).parents[2]
HADOOP_AWS = "org.apache.hadoop:hadoop-aws:3.4.1"


@pytest.mark.deployment
def test_every_script_runs_on_a_cluster_that_shares_no_disk(tmp_path):
    def run(*command, **more):
        subprocess.run(list(map(str, command)), check=True, cwd=tmp_path, env=environment(**more))

    run(
        *(BIN / "spark-submit", "--packages", f"{DELTA_PACKAGE},{HADOOP_AWS}"),
        *("--conf", f"spark.jars.ivy={tmp_path}/ivy", ROOT / "jobs" / "run.py", "--help"),
    )
    run(sys.executable, "-m", "venv", packed := tmp_path / "environment")
    run(packed / "bin" / "pip", "install", "--quiet", "--no-deps", ROOT)
    # The dependencies are linked, not copied: they would add gigabytes to each submission.
    (packages,) = packed.glob("lib/*/site-packages")
    (packages / "dependencies.pth").write_text("\n".join(site.getsitepackages()))
    run("tar", "-czf", "environment.tar.gz", "-C", packed, ".")
    script = Path(__file__).with_name("cluster.py")
    offline = {"PYTHONPATH": f"{ROOT}:{ROOT}/tests", "GLOO_SOCKET_IFNAME": "lo"}
    run(*LOOPBACK_ONLY, sys.executable, script, tmp_path, **offline)
