"""The names of the tables that are published."""

IMAGE_LISTS, PRODUCT_LISTS = "image_recommendations", "product_recommendations"
SOME_USERS_LISTS = "selected_recommendations"  # a trial table, and so not gated
SIMILAR_ITEMS, WITHHELD_PRODUCTS = "similar_items", "withheld_products"
TABLE_NAME = "[a-z][a-z0-9_]*"
