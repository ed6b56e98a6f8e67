"""`python -m npr_spark`."""

from npr_spark.cli import main

main()
