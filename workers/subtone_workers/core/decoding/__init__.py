"""From one record, as users send it, to an event."""
