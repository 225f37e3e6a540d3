"""Subtone beside its peers: `make bench`."""
