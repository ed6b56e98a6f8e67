"""Opening the user's files and tables, with Spark's own readers."""
