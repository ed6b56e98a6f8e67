"""A batch recommender for photo-sharing sites."""
