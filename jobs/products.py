"""spark-submit jobs/products.py --config FILE [key=value ...]"""

from npr_spark.cli import main

main("products")
