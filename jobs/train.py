"""spark-submit jobs/train.py --config FILE [key=value ...]"""

from npr_spark.cli import main

main("train")
