"""Checking a result's SQL, and choosing how a stream keeps it up to date."""
