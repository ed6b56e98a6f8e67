"""spark-submit jobs/clean.py --config FILE [key=value ...]"""

from npr_spark.cli import main

main("clean")
