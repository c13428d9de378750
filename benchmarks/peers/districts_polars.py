"""The district report as a plain Polars script: districts_polars.py CSV CODES OUT.parquet"""

import sys

import polars as pl
from months import complete_months

csv, codes_csv, out = sys.argv[1:]
placed = pl.col("Lat").is_between(42.0, 42.6) & pl.col("Long").is_between(-71.4, -70.8)
offenses = (
    pl.scan_csv(csv, schema_overrides={"OFFENSE_CODE": pl.Int32})
    .select(
        incident="INCIDENT_NUMBER",
        code="OFFENSE_CODE",
        description=pl.col("OFFENSE_DESCRIPTION").cast(pl.Categorical),
        district=pl.col("DISTRICT").cast(pl.Categorical),
        day=pl.col("OCCURRED_ON_DATE").str.head(10).str.to_date("%Y-%m-%d"),
        lat=pl.when(placed).then("Lat"),
        lng=pl.when(placed).then("Long"),
    )
    .unique(["incident", "code"], keep="last")
    .collect(engine="streaming")
    .lazy()
)
totals, daily, kinds = pl.collect_all(
    [
        offenses.drop_nulls("district")
        .group_by("district")
        .agg(pl.len().alias("crimes_total"), pl.mean("lat", "lng"), incidents=pl.n_unique("incident")),
        offenses.drop_nulls("day").group_by("district", "day").len(),
        offenses.group_by("district", "code", "description").len(),
    ]
)

months = pl.DataFrame({"month": complete_months(dict(daily.group_by("day").agg(pl.sum("len")).rows()))})
by_month = daily.group_by("district", month=pl.col("day").dt.month_start()).agg(pl.sum("len"))
monthly = (
    totals.select("district")
    .join(months, how="cross")
    .join(by_month, on=["district", "month"], how="left")
    .group_by("district")
    .agg(crimes_monthly=pl.col("len").fill_null(0).median())
)

codes = pl.read_csv(codes_csv, schema_overrides={"CODE": pl.Int32}).unique("CODE", keep="first")
name = pl.coalesce("NAME", pl.col("description").cast(pl.String))
commonest = (
    kinds.join(codes, left_on="code", right_on="CODE", how="left")
    .group_by(
        "district", type=name.str.split("-").list.first().str.replace_all(r"\s+", " ").str.strip_chars()
    )
    .agg(pl.sum("len"))
    .sort("len", "type", descending=[True, False])
    .group_by("district")
    .agg(frequent_crime_types=pl.col("type").head(3).str.join(", "))
)

(
    totals.join(monthly, on="district")
    .join(commonest, on="district")
    .with_columns(pl.col("district").cast(pl.String))
    .select("district", "crimes_total", "crimes_monthly", "frequent_crime_types", "lat", "lng", "incidents")
    .sort("district")
    .write_parquet(out)
)
