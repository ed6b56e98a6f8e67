"""spark-submit jobs/recommend.py --config FILE [key=value ...]"""

from npr_spark.cli import main

main("recommend")
