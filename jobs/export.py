"""spark-submit jobs/export.py --config FILE [key=value ...]"""

from npr_spark.cli import main

main("export")
