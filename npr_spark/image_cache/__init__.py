"""The `image_features` table, which holds what was extracted from image files."""
