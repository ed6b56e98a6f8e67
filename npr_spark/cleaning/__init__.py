"""The parts of `clean`: retention and erasure in the registry, the tables and other files."""
