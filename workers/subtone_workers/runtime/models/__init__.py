"""The model store, and the loading of its models."""
