"""Training examples: how they are read, cleaned, weighted and put in folds."""
