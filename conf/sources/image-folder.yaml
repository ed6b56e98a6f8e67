# A folder of image files as the items. Positions come from their EXIF data.
warehouse: ../../warehouse
sources:
  likes: ../../data/likes.csv
  items:
    path: ../../data/exif
    format: images                         # needed only if the folder also holds CSV, JSON or Parquet
    missing_items: hide                    # a liked photo with no file is never listed
    # The id of trip/DSCN0010.jpg is DSCN0010. For DSCN0010.jpg, or for trip/DSCN0010.jpg:
    # columns: {item_id: name}
    # columns: {item_id: path}
