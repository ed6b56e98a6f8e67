import os

from npr_spark.cli.runner import ENVIRONMENT

os.environ.update(ENVIRONMENT)
os.environ.pop("MLFLOW_TRACKING_URI", None)
