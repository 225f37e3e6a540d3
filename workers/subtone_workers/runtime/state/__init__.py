"""State that a role keeps in Kafka, by partition or by key."""
