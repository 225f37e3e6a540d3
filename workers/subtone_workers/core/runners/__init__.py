"""The ways in which a model turns events into results. `base` is their interface, and `registry` names them."""
