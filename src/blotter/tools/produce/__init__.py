"""Sending records to a topic."""
