"""Scoring users in Spark tasks, with today's catalog and filters."""
