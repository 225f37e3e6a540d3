"""From bytes, rows and files as users send them to events."""
