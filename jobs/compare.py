"""spark-submit jobs/compare.py --config FILE [key=value ...]"""

from npr_spark.cli import main

main("compare")
