"""The jobs. Only they read and write tables. Each takes a `Workspace`."""
