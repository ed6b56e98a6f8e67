# Ratings with a threshold, and tags from a joined string and a second file.
# For GroupLens's ml-latest files, as published, in data/movielens.
warehouse: ../../warehouse
sources:
  likes:
    path: ../../data/movielens/ratings.csv
    columns: {item_id: movieId}            # userId, rating and timestamp match as they are
    min_rating: 3.5
  items:
    path: ../../data/movielens/movies.csv
    columns: {item_id: movieId}
    expressions:
      tags: nullif(genres, '(no genres listed)')
    more_tags:
      path: ../../data/movielens/tags.csv
      columns: {item_id: movieId, tags: tag}
      tag_separator: ""                    # a row is one tag, commas and all
