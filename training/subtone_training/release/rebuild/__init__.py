"""`subtone rebuild`: improves a classifier from the archive. `run.py` takes the steps in order."""
