"""`subtone doctor`: tells why a role cannot run, by trying each thing that it needs on its own."""
