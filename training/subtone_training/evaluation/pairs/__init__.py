"""Cross-validates and scores the models that pair a post's claims with the sentences that argue for them."""
