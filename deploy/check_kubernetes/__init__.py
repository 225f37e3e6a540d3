"""`make check-kubernetes`."""
