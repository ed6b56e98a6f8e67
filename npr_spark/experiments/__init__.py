"""Comparing models: intervals, the paper's experiments, tuning, and what the data shows."""
