"""Improves a classifier from the archive. `attempt.py` takes the steps in order."""
