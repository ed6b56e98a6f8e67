"""spark-submit jobs/evaluate.py --config FILE [key=value ...]"""

from npr_spark.cli import main

main("evaluate")
