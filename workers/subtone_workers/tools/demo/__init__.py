"""`subtone demo`, and its sample events. The samples were written for it, and their outlets are invented."""
