"""Writes labels into the documents of a search index."""
