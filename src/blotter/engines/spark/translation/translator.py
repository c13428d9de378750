"""From a query to its plan, and from the plan's translation to what a dataset runs."""

import json
from collections.abc import Mapping
from dataclasses import dataclass

import duckdb
import pyarrow as pa

from blotter import sql
from blotter.engines.spark.translation.delegates import Delegate
from blotter.engines.spark.translation.expressions import Expressions
from blotter.engines.spark.translation.plans import Plans
from blotter.engines.spark.translation.values import Refused
from blotter.errors import UsageError

PLAN = "SELECT json_serialize_plan(?, optimize := false, skip_null := true)::VARCHAR"


@dataclass(frozen=True)
class Translated:
    sql: str
    schema: pa.Schema  # of DuckDB's answer
    delegates: list[Delegate]  # the functions that `sql` needs registered
    rules: set[str]  # the entries of functions.toml that it took


class Translator:
    def __init__(self, schemas: Mapping[str, pa.Schema], views: Mapping[str, str] | None = None) -> None:
        """Takes the tables that queries may read.

        `views` gives each table's name on Spark, where its columns are f0, f1 and so on.
        """
        self._schemas = schemas
        self._views = {name.lower(): (views or {}).get(name, name) for name in schemas}

    def translate(self, title: str, query: str, views: Mapping[str, str]) -> Translated:
        """Returns a query in Spark's SQL. `views` are named queries that it may read."""
        with sql.session(sql.scratch_database()) as connection:
            for name, schema in self._schemas.items():
                connection.register("_shape", schema.empty_table())
                connection.execute(f"CREATE TEMP TABLE {sql.identifier(name)} AS FROM _shape")
            for name, definition in views.items():
                connection.execute(f"CREATE TEMP VIEW {name} AS {definition}")
            answer = connection.sql(query).limit(0).to_arrow_table().schema
            planned = json.loads(sql.fetch(connection, PLAN, [query])[0][0].as_py())
        expressions = Expressions()
        try:
            if planned["error"]:
                raise Refused(f"a step that DuckDB cannot describe ({planned['error_message']})")
            relation = Plans(expressions, self._views).relation(planned["plans"][0])
            if any(column.type == "INTERVAL" for column in relation.columns):
                raise Refused("an interval as a column (take its epoch(), or use date_diff())")
        except Refused as refused:
            raise UsageError(
                f"{title} uses {refused}, which is not proven to give the same answer on Spark. "
                "docs/spark-sql.md lists what is; the default engine runs it as it stands."
            ) from None
        except duckdb.Error as error:
            raise UsageError(f"{title} cannot run. {sql.explain(error)}") from error
        return Translated(relation.sql, answer, expressions.delegates, expressions.rules)
