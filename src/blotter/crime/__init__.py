"""City layouts, the offenses table and the analyses."""
