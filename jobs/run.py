"""spark-submit jobs/run.py --config FILE [key=value ...]"""

from npr_spark.cli import main

main("run")
