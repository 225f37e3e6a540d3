"""`subtone rebuild`: has the task's trainer make a candidate from the archive, and records the decision."""
