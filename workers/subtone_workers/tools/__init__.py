"""What runs once and ends."""
