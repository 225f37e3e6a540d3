"""Kafka's clients, and our overrides of Faust and aiokafka."""
