"""Reading the user's files and tables into typed, validated rows, with Spark's own readers."""
