"""Asking DuckDB what a query would return, without running it."""

from collections.abc import Mapping

import duckdb
import pyarrow as pa

from blotter import sql


class Binder:
    """Binds queries to empty tables of the given shapes."""

    def __init__(self, schemas: Mapping[str, pa.Schema]) -> None:
        self.schemas = schemas
        self._connection = sql.session(sql.scratch_database())
        for name, schema in schemas.items():
            self._connection.register(name, schema.empty_table())

    def columns(self, query: str) -> list[tuple[str, str]]:
        """Returns the name and the SQL type of each column."""
        relation = self._connection.sql(query)
        return list(zip(relation.columns, map(str, relation.types), strict=True))

    def schema(self, query: str) -> pa.Schema:
        return sql.for_arrow(self._connection.sql(query).limit(0)).to_arrow_table().schema

    def binds(self, query: str) -> bool:
        try:
            self.columns(query)
        except duckdb.Error:
            return False
        return True

    def knows_format(self, pattern: str) -> bool:
        return self.binds(f"SELECT try_strptime('', {sql.literal(pattern)})")
