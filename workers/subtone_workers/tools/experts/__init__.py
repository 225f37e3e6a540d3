"""Ranks authors on a topic with CBLDA (Mookiah, Eberle and Mondal 2018).

`library` fits a collection of articles or loads its cached fit, and `ranking` answers a query from that. Only fitting
needs the `linguistics` extra, so a query starts quickly.
"""
