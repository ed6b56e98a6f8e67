# The demo's synthetic data, once `make demo` has written it, and the settings most often changed.
# Every value but the paths and `text_model` is the default. docs/configuration.md has them all.
warehouse: ../demo/synthetic-warehouse   # paths are relative to this file

sources:
  likes: ../demo/synthetic-likes.parquet
  items: ../demo/synthetic-items.parquet
  photos: ../demo/synthetic-photos.parquet
  products:
    path: ../demo/synthetic-products.parquet
    columns: {title: title}              # our name: your name

sample:
  validation: 0.1                        # steers training
  test: 0.05                             # scored by `evaluate`; the registered model has seen both

train:
  recipe: default                        # or paper
  contexts: [geo, nearby, topic, visual] # [] trains on the likes alone

recommend:
  k: 20

products:
  text_model: null                       # leave this out to download and use MiniLM
