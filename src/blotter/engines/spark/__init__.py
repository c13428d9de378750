"""The Spark engine: executors run Blotter's own parser, and the driver keeps the store."""
