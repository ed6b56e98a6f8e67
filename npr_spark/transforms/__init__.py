"""Functions from DataFrames to DataFrames. They read and write no tables."""
