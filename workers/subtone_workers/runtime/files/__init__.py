"""Reads the records of users' files, in each format."""
