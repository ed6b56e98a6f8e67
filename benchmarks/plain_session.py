"""A night through `Recommender`, on a session that has Delta and otherwise Spark's defaults.

python -m benchmarks.plain_session CONFIG
"""

import sys

from pyspark.sql import SparkSession

from npr_spark.storage import jvm, session


def plain_session() -> SparkSession:
    properties = {
        **session.DELTA_CATALOG,
        "spark.sql.extensions": session.DELTA_EXTENSION,
        "spark.jars.packages": jvm.DELTA_PACKAGE,
        "spark.driver.memory": "3g",
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
    }
    return SparkSession.Builder().config(map=properties).getOrCreate()


if __name__ == "__main__":
    from npr_spark import Recommender

    recommender = Recommender.from_file(plain_session(), sys.argv[1]).fit()
    recommender.recommend()
    recommender.evaluate()
    recommender.report()
