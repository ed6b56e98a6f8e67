"""The floor: a process that starts Spark with no cache of ours, and commits one row to Delta.

python -m benchmarks.floor TABLE PROPERTIES_AS_JSON
"""

import json
import sys

from pyspark.sql import SparkSession

if __name__ == "__main__":
    spark = SparkSession.Builder().config(map=json.loads(sys.argv[2])).getOrCreate()
    spark.range(1).write.format("delta").save(sys.argv[1])
