"""Marks the articles that move a story on (Mookiah, Eberle and Mondal 2018)."""
