"""From raw records to columns, and a verdict on each record."""
