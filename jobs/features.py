"""spark-submit jobs/features.py --config FILE [key=value ...]"""

from npr_spark.cli import main

main("features")
