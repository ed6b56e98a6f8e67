"""spark-submit jobs/report.py --config FILE [key=value ...]"""

from npr_spark.cli import main

main("report")
