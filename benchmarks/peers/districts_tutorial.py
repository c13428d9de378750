"""The well-known Spark tutorial's Boston job: districts_tutorial.py CSV CODES OUT.parquet

Its three faults are kept: it groups by month number across years, averages placeholder positions in, and
joins to repeated codes.
"""

import sys

from pyspark.sql import SparkSession, Window
from pyspark.sql import functions as f

csv, codes_csv, out = sys.argv[1:]
spark = (
    SparkSession.builder.master("local[*]")
    .config("spark.sql.shuffle.partitions", 2)
    .config("spark.driver.memory", "4g")
    .config("spark.ui.enabled", False)
    .getOrCreate()
)
crimes = spark.read.csv(csv, header=True, inferSchema=True).where("DISTRICT IS NOT NULL").cache()
codes = spark.read.csv(codes_csv, header=True, inferSchema=True)

totals = crimes.groupBy("DISTRICT").agg(
    f.count("*").alias("crimes_total"), f.avg("Lat").alias("lat"), f.avg("Long").alias("lng")
)
monthly = (
    crimes.groupBy("DISTRICT", "MONTH")
    .count()
    .groupBy("DISTRICT")
    .agg(f.median("count").alias("crimes_monthly"))
)
commonest = (
    crimes.join(f.broadcast(codes), crimes.OFFENSE_CODE == codes.CODE)
    .groupBy("DISTRICT", f.trim(f.split("NAME", "-")[0]).alias("type"))
    .count()
    .withColumn("rank", f.row_number().over(Window.partitionBy("DISTRICT").orderBy(f.desc("count"))))
    .where("rank <= 3")
    .groupBy("DISTRICT")
    .agg(f.concat_ws(", ", f.collect_list("type")).alias("frequent_crime_types"))
)
(
    totals.join(monthly, "DISTRICT")
    .join(commonest, "DISTRICT")
    .select("DISTRICT", "crimes_total", "crimes_monthly", "frequent_crime_types", "lat", "lng")
    .coalesce(1)
    .write.parquet(out)
)
spark.stop()
