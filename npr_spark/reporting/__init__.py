"""Self-contained HTML pages. They have no scripts, and fetch nothing."""
