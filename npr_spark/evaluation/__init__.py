"""Scoring models on held-out likes, with intervals. It needs no Spark."""
