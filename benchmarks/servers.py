"""Real servers on loopback, for as long as a test or a benchmark needs them."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.request import Request, urlopen

import psutil

from npr_spark.storage import jvm, session

BIN = Path(sys.executable).parent
START_SECONDS = 180


def environment(**more):
    return os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}", **more}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def conf_options(properties):
    return [part for key, value in properties.items() for part in ("--conf", f"{key}={value}")]


@contextmanager
def serving(command, port, log, env=None):
    """It ends with all the processes that it started."""
    with log.open("w") as output:
        server = psutil.Popen(
            list(map(str, command)),
            stdout=output,
            stderr=subprocess.STDOUT,
            cwd=log.parent,
            env=env or environment(),
        )
    try:
        deadline = time.monotonic() + START_SECONDS
        while not _listens(port):
            assert server.poll() is None, log.read_text()[-3000:]
            assert time.monotonic() < deadline, log.read_text()[-3000:]
            time.sleep(0.2)
        yield
    finally:
        with suppress(psutil.NoSuchProcess):
            for process in (*server.children(recursive=True), server):
                with suppress(psutil.NoSuchProcess):
                    process.kill()
        server.wait()


@contextmanager
def connect_server(folder):
    port = free_port()
    properties = {
        **session.ONE_MACHINE,
        **session.NEW_SESSION,
        "spark.sql.extensions": session.DELTA_EXTENSION,
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": port,
    }
    command = [
        *(BIN / "spark-submit", "--master", "local[2]", "--driver-memory", "3g"),
        *conf_options(jvm.launch_properties(properties, little_data=True)),
        *("--class", "org.apache.spark.sql.connect.service.SparkConnectServer"),
    ]
    with serving(command, port, folder / "connect.log"):
        yield f"sc://127.0.0.1:{port}"


def invoke(port, rows, **params):
    """Asks a model that MLflow serves."""
    body = json.dumps({"dataframe_records": rows, "params": params}).encode()
    url, headers = f"http://127.0.0.1:{port}/invocations", {"Content-Type": "application/json"}
    with urlopen(Request(url, body, headers)) as response:
        return json.load(response)["predictions"]


def _listens(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0
