# The NPR paper's settings for its large data set (§6.1, §6.2). Its likes are not public, so
# name your own: npr-spark run --config conf/paper-large.yaml sources.likes=/data/likes.parquet ...
warehouse: ../warehouse
sources: {likes: ../likes.parquet, items: ../items.parquet}
ingest: {min_item_likes: 31, min_user_likes: 11}
features:
  geo: {bandwidth_km: 100, max_regions: 217}
  topic: {dimensions: 500}
sample: {test: 0.5, validation: 0.15}   # which leaves 35% to train on
train: {recipe: paper, dropout: 0.45}
evaluate: {k: [5, 10, 15]}
experiment:
  train: {paper: {dropout: 0.45}}
