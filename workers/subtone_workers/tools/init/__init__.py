"""`subtone init`: proposes a `[kinds]` entry from real events."""
