# Databricks notebook source
# MAGIC %md
# MAGIC # Your own data
# MAGIC Name your tables and their columns in the widgets. With no table of likes, a synthetic log
# MAGIC of events stands in for it.

# COMMAND ----------

from pyspark.sql import functions as F

from npr_spark import Recommender
from npr_spark.api.notebooks import spark_and_widgets
from npr_spark.core.synthetic import synthetic_likes

spark, widgets = spark_and_widgets(globals())
widgets.text("warehouse", "notebook-data/your-own-data", "A folder, or catalog.schema")
widgets.text("files", "", "With a schema: a volume's path")
widgets.text("likes", "", "Table of likes")
widgets.text("user_column", "member", "Its user column")
widgets.text("item_column", "photo", "Its item column")
widgets.text("where", "", "Which of its rows are likes (SQL)")
widgets.text("items", "", "Table of items")

# COMMAND ----------

if table := widgets.get("likes"):
    events, where = spark.table(table), widgets.get("where")
else:
    faves = spark.createDataFrame(synthetic_likes(600, 500, 12_000)[0]).toDF("member", "photo")
    draw = F.abs(F.hash("member", "photo")) % 100
    events = faves.select(
        F.when(draw > 0, F.col("member")).alias("member"),  # a few rows have lost their user
        "photo",
        F.when(draw < 90, "fave").otherwise("view").alias("action"),
    )
    where = "action = 'fave'"
events.limit(5).toPandas()

# COMMAND ----------

# MAGIC %md
# MAGIC A source is a DataFrame, a table's name or a path. As a dict, it also takes your column
# MAGIC names and a condition. A column of ratings or events is refused until the condition, or
# MAGIC `min_rating` or `events`, says which rows are likes. `docs/sources.md` has the rest.

# COMMAND ----------

likes = {
    "table": events,
    "columns": {"user_id": widgets.get("user_column"), "item_id": widgets.get("item_column")},
    "where": where or None,
}
warehouse, files = widgets.get("warehouse"), widgets.get("files") or None
recommender = Recommender(spark, warehouse, files=files)
lists = recommender.fit(likes, items=widgets.get("items") or None).recommend()
lists.limit(5).toPandas()

# COMMAND ----------

# MAGIC %md
# MAGIC ## What was read
# MAGIC Rows and values that cannot be used are kept in `rejected`, with the reason. Over 5% of them
# MAGIC stop the fit.

# COMMAND ----------

recommender.table("rejected").groupBy("source", "reason").count().limit(20).toPandas()

# COMMAND ----------

by_user = recommender.table("likes").groupBy("user_id").agg(F.count("*").alias("likes"))
activity = by_user.groupBy("likes").agg(F.count("*").alias("users")).toPandas()
axes = activity.plot.scatter("likes", "users", loglog=True, title="How active the users are")

# COMMAND ----------

# MAGIC %md
# MAGIC ## Filters
# MAGIC They need no new fit. Here the most listed item is denied.

# COMMAND ----------

most_listed = lists.groupBy("item_id").count().orderBy(F.desc("count"), "item_id").limit(1)
filtered = recommender.with_settings(filters={"images": {"denied": most_listed}}).recommend()
{"before": most_listed.first()["count"], "after": filtered.join(most_listed, "item_id").count()}
