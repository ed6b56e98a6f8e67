from npr_spark.cli import main

main()
