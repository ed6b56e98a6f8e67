# Databricks notebook source
# MAGIC %md
# MAGIC # Products from users' own photos
# MAGIC The tags of a user's photos point to topics in the shop's tree, and each topic to its
# MAGIC products. The data is synthetic.

# COMMAND ----------

import mlflow
import pandas as pd

from npr_spark import Recommender
from npr_spark.api.notebooks import spark_and_widgets
from npr_spark.core.synthetic import synthetic_shop

spark, widgets = spark_and_widgets(globals())
widgets.text("warehouse", "notebook-data/products", "A folder, or catalog.schema")
widgets.text("files", "", "With a schema: a volume's path")
widgets.dropdown("method", "default", ["default", "huim", "argo"], "Method")
widgets.text("text_model", "", "A sentence encoder: a hub id or a folder")

# COMMAND ----------

warehouse, files = widgets.get("warehouse"), widgets.get("files") or None
photos, catalog = map(spark.createDataFrame, synthetic_shop())
recommender = Recommender(
    spark,
    warehouse,
    files=files,
    products={"method": widgets.get("method"), "text_model": widgets.get("text_model") or None},
)
lists = recommender.recommend_products(photos, catalog, k=4)

# COMMAND ----------

# MAGIC %md
# MAGIC ## One user
# MAGIC Their photos, and then their list. `evidence` has the tags that led to each product.

# COMMAND ----------

photos.where("user_id = 'user-0001'").toPandas()

# COMMAND ----------

own = lists.where("user_id = 'user-0001'").orderBy("rank")
own.select("rank", "product_id", "topic", "evidence").toPandas()

# COMMAND ----------

# MAGIC %md
# MAGIC ## All users

# COMMAND ----------

firsts = lists.where("rank = 1").groupBy("topic").count().orderBy("count").toPandas().tail(15)
axes = firsts.plot.barh("topic", "count", legend=False, xlabel="users", title="First topics")

# COMMAND ----------

# MAGIC %md
# MAGIC ## A new user
# MAGIC The registered model takes tags, and products to leave out.

# COMMAND ----------

mlflow.set_tracking_uri(recommender.config.tracking_uri())
model = mlflow.pyfunc.load_model(f"models:/{recommender.config.mlflow.product_model}@champion")
model.predict(pd.DataFrame({"tags": [["hiking", "tent"]], "exclude": [["tent-basic"]]}), {"k": 3})
