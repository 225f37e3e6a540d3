"""The role `serve`: labels over HTTP."""
