"""A trainer for each runner whose models learn from labels. `base.py` is the interface, and `table.py` lists them."""
