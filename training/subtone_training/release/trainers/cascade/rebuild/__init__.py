"""Improves a cascade from the archive. `attempt.py` takes the steps in order."""
