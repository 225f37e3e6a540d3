"""`subtone models`: what a user can see of the model store, and change in it."""
