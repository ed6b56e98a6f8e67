"""What `compare`, `tune` and `experiment` do: hold likes out, fit many models and score them."""
