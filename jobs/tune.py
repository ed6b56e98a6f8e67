"""spark-submit jobs/tune.py --config FILE [key=value ...]"""

from npr_spark.cli import main

main("tune")
