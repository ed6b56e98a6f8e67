"""From a model's scores to top-k lists, and from lists to metrics."""
