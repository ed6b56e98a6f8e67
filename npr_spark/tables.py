"""The warehouse's tables, and the job that writes each."""

IMAGE_LISTS, PRODUCT_LISTS = "image_recommendations", "product_recommendations"
SOME_USERS_LISTS = "selected_recommendations"  # a trial table, and so not gated
SIMILAR_ITEMS, WITHHELD_PRODUCTS = "similar_items", "withheld_products"
TABLE_NAME = "[a-z][a-z0-9_]*"

WRITTEN_BY = {
    "likes": "ingest",
    "items": "ingest",
    "users": "ingest",
    "photos": "ingest",
    "products": "ingest",
    "taxonomy": "ingest",
    "brands": "ingest",
    "rejected": "ingest",
    "image_features": "features",
    "item_features": "features",
    "context_transforms": "features",
    "split": "sample",
    "tuples": "sample",
    "user_attributes": "sample",
    "new_items": "recommend",
    IMAGE_LISTS: "recommend",
    PRODUCT_LISTS: "products",
    WITHHELD_PRODUCTS: "products",
    SIMILAR_ITEMS: "similar",
    "runs": "run",
}
