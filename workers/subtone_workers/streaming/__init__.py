"""The Faust agents and the batch loop that they share."""
