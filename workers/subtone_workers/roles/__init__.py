"""What keeps running. Each role is a consumer group, and none imports another."""
