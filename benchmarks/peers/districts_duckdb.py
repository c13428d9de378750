"""The district report as a plain DuckDB script: districts_duckdb.py CSV CODES OUT.parquet"""

import sys

import duckdb

LOAD = r"""
CREATE TABLE records AS
SELECT INCIDENT_NUMBER AS incident, OFFENSE_CODE AS code, OFFENSE_DESCRIPTION AS description,
       DISTRICT AS district, CAST(OCCURRED_ON_DATE AS DATE) AS day, Lat AS lat, Long AS lng
FROM read_csv($csv, types = {'OFFENSE_CODE': 'INTEGER'})
"""
REPORT = r"""
COPY (
  WITH offenses AS NOT MATERIALIZED (
    SELECT *, lat BETWEEN 42.0 AND 42.6 AND lng BETWEEN -71.4 AND -70.8 AS placed
    FROM records WHERE rowid NOT IN (FROM replaced)
  ),
  codes AS (SELECT CODE AS code, first(NAME) AS name FROM read_csv($codes, parallel = false) GROUP BY 1),
  daily AS MATERIALIZED (
    SELECT district, day, date_trunc('month', day) AS month, count(*) AS total
    FROM offenses WHERE day IS NOT NULL GROUP BY district, day
  ),
  months AS (
    SELECT month, sum(total) AS size, size * 3 / day(last_day(month)) / 5 AS thin,
           sum(if(day(day) <= 3, total, 0)) AS opening,
           sum(if(day > last_day(day) - 3, total, 0)) AS closing
    FROM daily GROUP BY month
  ),
  typical AS (
    SELECT size FROM months
    QUALIFY 2 * sum(size) OVER (ORDER BY size) >= sum(size) OVER () ORDER BY size LIMIT 1
  ),
  complete AS (
    SELECT month FROM months WHERE size * 10 >= (FROM typical)
    QUALIFY size < 30 OR NOT (month = min(month) OVER () AND opening < thin
                              OR month = max(month) OVER () AND closing < thin)
  ),
  totals AS (
    SELECT district, count(*) AS crimes_total, avg(lat) FILTER (placed) AS lat,
           avg(lng) FILTER (placed) AS lng,
           count(DISTINCT incident) + count(*) - count(incident) AS incidents
    FROM offenses WHERE district IS NOT NULL GROUP BY district
  ),
  monthly AS (
    SELECT district, median(total) AS crimes_monthly
    FROM (SELECT district, month, CAST(coalesce(sum(total), 0) AS DOUBLE) AS total
          FROM totals CROSS JOIN complete LEFT JOIN daily USING (district, month) GROUP BY ALL)
    GROUP BY district
  ),
  by_type AS (
    SELECT district, sum(total) AS total,
           trim(regexp_replace(split_part(coalesce(name, description), '-', 1), '\s+', ' ', 'g')) AS type
    FROM (SELECT district, code, description, count(*) AS total FROM offenses GROUP BY ALL)
    LEFT JOIN codes USING (code) GROUP BY ALL
  ),
  commonest AS (
    SELECT district, array_to_string(list(type ORDER BY total DESC, type)[:3], ', ') AS frequent_crime_types
    FROM by_type GROUP BY district
  )
  SELECT district, crimes_total, crimes_monthly, frequent_crime_types, lat, lng, incidents
  FROM totals LEFT JOIN monthly USING (district) LEFT JOIN commonest USING (district) ORDER BY district
) TO $out (FORMAT parquet)
"""
# Repeated keys are rare, so this is quicker than numbering every row in a window.
REPLACED = """
CREATE TABLE replaced AS
SELECT records.rowid AS place
FROM records JOIN (
  SELECT incident, code, max(rowid) AS latest FROM records GROUP BY ALL HAVING count(*) > 1
) USING (incident, code)
WHERE records.rowid < latest
"""

csv, codes, out = sys.argv[1:]
database = duckdb.connect()
database.execute(LOAD, {"csv": csv})
database.execute(REPLACED)
database.execute(REPORT, {"codes": codes, "out": out})
