"""Training and evaluation of the `pairs` runner, and the pipeline of Biran and Rambow 2011."""
