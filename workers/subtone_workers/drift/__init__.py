"""Scores per outlet over time: the drift test, the monitor and the report."""
