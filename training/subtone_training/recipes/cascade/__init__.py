"""The `cascade` recipe: choose the best teacher for a task, and teach a fast student to follow it."""
