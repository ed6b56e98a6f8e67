"""What may be listed, and for whom. Every table of lists and both registered models obey it."""
