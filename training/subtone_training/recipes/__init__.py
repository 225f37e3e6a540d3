"""The ways to train the models that we serve."""
