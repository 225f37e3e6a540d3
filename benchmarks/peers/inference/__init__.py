"""The peer that serves over HTTP."""
