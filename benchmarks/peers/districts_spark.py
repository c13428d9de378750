"""Blotter's district table, written by hand for Spark: one read, one shuffle, and the rest on the driver."""

from collections import Counter, defaultdict
from csv import DictReader
from pathlib import Path
from statistics import median

import pyarrow as pa
import pyarrow.parquet as pq
from months import complete_months

SCHEMA = """
INCIDENT_NUMBER STRING, OFFENSE_CODE INT, OFFENSE_CODE_GROUP STRING, OFFENSE_DESCRIPTION STRING,
DISTRICT STRING, REPORTING_AREA STRING, SHOOTING STRING, OCCURRED_ON_DATE STRING, YEAR INT, MONTH INT,
DAY_OF_WEEK STRING, HOUR INT, UCR_PART STRING, STREET STRING, Lat DOUBLE, Long DOUBLE, Location STRING
"""
# The later of two records with one key stays. Both windows share the shuffle by incident.
SUMS = """
WITH numbered AS (
  SELECT /*+ REPARTITION(incident) */
         INCIDENT_NUMBER AS incident, OFFENSE_CODE AS code, OFFENSE_DESCRIPTION AS description,
         DISTRICT AS district, CAST(left(OCCURRED_ON_DATE, 10) AS DATE) AS day, Lat AS lat, Long AS lng,
         monotonically_increasing_id() AS place
  FROM {records}
),
ranked AS (
  SELECT *, row_number() OVER (PARTITION BY incident, code ORDER BY place DESC) AS age FROM numbered
),
offenses AS (
  SELECT *, lat BETWEEN 42.0D AND 42.6D AND lng BETWEEN -71.4D AND -70.8D AS placed,
         row_number() OVER (PARTITION BY incident, district ORDER BY code) = 1 AS opens_incident
  FROM ranked WHERE age = 1
)
SELECT district, day, code, description, count(*) AS total, count_if(opens_incident) AS incidents,
       count_if(placed) AS placed, sum(if(placed, lat, 0)) AS lat, sum(if(placed, lng, 0)) AS lng
FROM offenses GROUP BY ALL
"""
ROLLED_UP = """
SELECT district, day, code, description, sum(total) AS total, sum(incidents) AS incidents,
       sum(lat) / nullif(sum(placed), 0) AS lat, sum(lng) / nullif(sum(placed), 0) AS lng,
       grouping_id() AS level
FROM {sums} GROUP BY district, day, code, description
GROUPING SETS ((district, day), (district, code, description), (district))
"""
BY_DAY, BY_KIND, BY_DISTRICT = 0b0011, 0b0100, 0b0111


def report(spark, csv, codes, out):
    sums = spark.sql(SUMS, records=spark.read.csv(csv, SCHEMA, header=True))
    levels = defaultdict(list)
    for row in spark.sql(ROLLED_UP, sums=sums).toArrow().to_pylist():
        levels[row["level"]].append(row)

    daily, monthly, types = Counter(), Counter(), defaultdict(Counter)
    for row in levels[BY_DAY]:
        if row["day"]:
            daily[row["day"]] += row["total"]
            monthly[row["district"], row["day"].replace(day=1)] += row["total"]
    listed = list(DictReader(Path(codes).read_text().splitlines()))
    names = {int(row["CODE"]): row["NAME"] for row in reversed(listed)}
    for row in levels[BY_KIND]:
        name = names.get(row["code"], row["description"])
        types[row["district"]][" ".join(name.partition("-")[0].split())] += row["total"]
    months = complete_months(daily)

    def line(row):
        district, counts = row["district"], types[row["district"]]
        return {
            "district": district,
            "crimes_total": row["total"],
            "crimes_monthly": float(median(monthly[district, month] for month in months)),
            "frequent_crime_types": ", ".join(sorted(counts, key=lambda name: (-counts[name], name))[:3]),
            **{name: row[name] for name in ("lat", "lng", "incidents")},
        }

    table = pa.Table.from_pylist([line(row) for row in levels[BY_DISTRICT] if row["district"]])
    pq.write_table(table.sort_by("district"), out)
