"""The networks that are trained, and the scorers that are stored."""
