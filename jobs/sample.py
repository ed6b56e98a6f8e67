"""spark-submit jobs/sample.py --config FILE [key=value ...]"""

from npr_spark.cli import main

main("sample")
