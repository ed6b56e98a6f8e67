"""spark-submit jobs/withdraw.py --config FILE [key=value ...]"""

from npr_spark.cli import main

main("withdraw")
