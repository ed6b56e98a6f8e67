"""The warehouse's tables, and the job that writes each."""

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
    "image_recommendations": "recommend",
    "product_recommendations": "products",
}
