"""A model version as files: an item side plus user shards."""
