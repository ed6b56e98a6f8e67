# Likes from a log of nested events, vectors from NumPy, and users with attributes.
warehouse: ../../warehouse
sources:
  likes:
    path: ../../data/events/*.json.gz
    where: NOT deleted
    expressions: {user_id: actor.id, item_id: photo.id}
    columns: {timestamp: sent at, event: action}   # plain names, which are never read as SQL
    events: {fave: 1, view: 0, unfave: undo}       # 0 is not a like
  items:
    path: ../../data/photos.csv
    columns: {tags: [keywords, albums]}
    vectors: ../../data/embeddings.npy     # a row for each row of photos.csv
  users:
    path: ../../data/members.parquet
    expressions: {decade: floor(age / 10)}
    attributes: [country, decade]
ingest:
  user_share: 0.05                         # a quick trial; leave it out for everyone
