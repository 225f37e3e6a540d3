"""The one LSTM classifier, its training loop and its export."""
