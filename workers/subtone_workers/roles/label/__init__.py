"""`subtone worker`: raw events in, labeled events out."""
