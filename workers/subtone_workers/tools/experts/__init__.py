"""Ranks authors on a topic with CBLDA (Mookiah, Eberle and Mondal 2018)."""
