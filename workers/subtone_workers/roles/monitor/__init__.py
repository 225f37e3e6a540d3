"""`subtone monitor`: labeled events in, drift alerts and metrics out."""
