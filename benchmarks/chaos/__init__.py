"""Streams events through every role while roles and servers keep failing, and checks what came out."""
