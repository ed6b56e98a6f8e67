"""What users would pick today. They need the `peers` extra."""
