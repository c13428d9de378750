"""Counting offenses on a grid of hexagons."""
