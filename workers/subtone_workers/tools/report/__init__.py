"""The outlet report, as JSON, CSV or a page."""
