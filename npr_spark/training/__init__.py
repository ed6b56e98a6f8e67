"""The one trainer, and what it is given."""
