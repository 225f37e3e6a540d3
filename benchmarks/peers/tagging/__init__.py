"""The peers of `make bench-tagging`. Each `with_*` module trains one, and `harness` measures it."""
