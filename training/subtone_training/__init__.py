"""Training, evaluation and rebuilding of Subtone models."""
