"""Compares Subtone with its peers on other teams' tasks."""
