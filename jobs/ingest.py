"""spark-submit jobs/ingest.py --config FILE [key=value ...]"""

from npr_spark.cli import main

main("ingest")
