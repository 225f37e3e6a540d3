"""The batch loop that every role runs on."""
