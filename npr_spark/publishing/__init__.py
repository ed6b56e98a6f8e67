"""Writing lists and models under the filters, and taking them down again."""
