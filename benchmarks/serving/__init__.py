"""`make bench-http`."""
