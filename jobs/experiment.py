"""spark-submit jobs/experiment.py --config FILE [key=value ...]"""

from npr_spark.cli import main

main("experiment")
