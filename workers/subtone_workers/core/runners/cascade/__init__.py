"""The `cascade` runner: an LSTM student answers what it is sure of, and hands the rest to its teacher."""
