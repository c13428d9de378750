"""Dates, numbers and text: from a column as it was spelled to a typed one."""
