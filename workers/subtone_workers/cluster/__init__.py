"""Talking to a Kafka cluster outside the agents: topics, publishing, reading and diagnosis."""
