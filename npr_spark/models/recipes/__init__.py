"""Recipes: a model, a loss, an optimiser and batches, put together for the one trainer."""
