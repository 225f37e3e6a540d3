"""Classifiers that are measured beside ours, or that teach a student."""
