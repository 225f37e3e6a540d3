"""Decides whether a model may go live: leniently after `train`, and strictly after a rebuild."""
