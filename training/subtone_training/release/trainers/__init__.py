"""One trainer for each runner that learns from labels. `base.py` is their interface, and `registry.py` names them."""
