"""The numerical core. It imports no Spark, Delta, MLflow or Petastorm."""
