"""Ways to train a model that can be served as it is."""
