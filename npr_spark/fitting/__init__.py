"""The parts of `train` that read tables and the registry."""
