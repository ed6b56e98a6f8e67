"""The outside world: the Spark session, sources, the warehouse and the registry."""
