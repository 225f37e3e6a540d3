"""Cross-validates recipes and scores finished models, always through the code that serves them."""
