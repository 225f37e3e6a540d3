"""Reads what a Confluent-compatible schema registry framed. Needs the `registry` extra."""
