"""spark-submit jobs/similar.py --config FILE [key=value ...]"""

from npr_spark.cli import main

main("similar")
