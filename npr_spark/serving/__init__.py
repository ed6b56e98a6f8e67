"""The pyfunc models in the registry. They need MLflow and the core, but no Spark."""
