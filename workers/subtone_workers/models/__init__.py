"""Model bundles and the store that holds them."""
