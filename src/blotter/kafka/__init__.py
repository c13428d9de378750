"""Kafka client settings and the local broker."""
