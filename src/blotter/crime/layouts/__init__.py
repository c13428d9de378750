"""How each city's export maps to the offenses table."""
