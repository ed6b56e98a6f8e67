import os

from npr_spark.environment import ENVIRONMENT

os.environ.update(ENVIRONMENT)
os.environ.pop("MLFLOW_TRACKING_URI", None)
