"""Trains classifiers: `trainer` reads what the user gave, `training` makes a bundle, and `rebuild` improves it."""
