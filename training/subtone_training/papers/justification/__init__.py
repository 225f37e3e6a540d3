"""The pipeline of Biran and Rambow 2011."""
