"""Trains cascades: `trainer` reads what the user gave, and `training` makes a bundle of it."""
