"""From events to labels. Nothing here does I/O."""
