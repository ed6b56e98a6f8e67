"""Items' contexts and image networks. They need no Spark."""
