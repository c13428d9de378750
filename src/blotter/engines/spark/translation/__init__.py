"""DuckDB's SQL as Spark SQL with the same answer, or a refusal that names what stands in the way.

What is translated is DuckDB's own plan of the query and not its text. There, names are resolved, macros
are expanded, and every cast and type is spelled out, so Spark is left nothing to decide for itself.
"""

from blotter.engines.spark.translation.delegates import Delegate
from blotter.engines.spark.translation.translator import Translated, Translator

__all__ = ["Delegate", "Translated", "Translator"]
