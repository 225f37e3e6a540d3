"""Kafka records as values: their order, their tombstones and their dead letters."""
