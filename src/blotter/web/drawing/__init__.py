"""The geometry of charts, maps and tables."""
