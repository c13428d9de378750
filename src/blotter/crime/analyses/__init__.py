"""The analyses of a city, one in each module."""
