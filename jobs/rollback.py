"""spark-submit jobs/rollback.py --config FILE [key=value ...]"""

from npr_spark.cli import main

main("rollback")
