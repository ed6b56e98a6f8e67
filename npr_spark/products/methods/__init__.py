"""The methods that score topics for a user: `consensus`, the default, and the paper's `huim`."""
