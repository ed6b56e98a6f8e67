# YFCC100M as the items and as users' own photos, with a shop's catalog that has no ids.
# Either layout, of 23 or 25 columns, serves for either source. YFCC100M has no likes: bring yours.
warehouse: ../../warehouse
sources:
  likes: ../../data/likes.csv
  items:
    path: ../../data/yfcc100m-25-columns.tsv
    format: yfcc100m
    bounding_box: us-mainland              # the NPR paper's area; likes of other photos are dropped
  photos:
    path: ../../data/yfcc100m-23-columns.tsv
    format: yfcc100m
  products:
    path: ../../data/flipkart-products.csv # PromptCloud's export; ids are made from each row's content
    columns: {title: product_name, category: product_category_tree}
    options: {encoding: UTF-8}             # a few of its titles were damaged before it was saved
