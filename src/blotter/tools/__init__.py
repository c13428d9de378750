"""The commands around a job: produce, tune, new, broker, and synthetic data."""
