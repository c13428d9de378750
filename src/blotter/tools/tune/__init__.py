"""Measuring how a stream's settings change its speed."""
