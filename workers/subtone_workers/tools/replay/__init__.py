"""Lists dead letters, and sends them back to where they came from."""
