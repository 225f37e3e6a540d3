"""Measures recipes and finished models."""
