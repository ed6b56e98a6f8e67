"""The runner that the command line and `Recommender` share."""
