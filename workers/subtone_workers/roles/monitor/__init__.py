"""`subtone monitor`: labeled articles in, drift alerts and metrics out."""
