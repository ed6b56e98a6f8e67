import os

from npr_spark.environment import ENVIRONMENT

os.environ.update(ENVIRONMENT)
os.environ["OMP_NUM_THREADS"] = "1"  # the tests run side by side, and threads would only wait
os.environ.pop("MLFLOW_TRACKING_URI", None)
os.environ.pop("SPARK_REMOTE", None)


def pytest_addoption(parser):
    """One process cannot have both kinds of session."""
    parser.addoption("--connect", action="store_true", help="Use a Spark Connect server.")
    parser.addoption("--catalog", action="store_true", help="Test the API on catalog tables.")
