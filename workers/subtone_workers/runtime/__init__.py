"""The I/O that roles and tools share: the batch loop, Kafka, keyed state, stores, files, health and metrics."""
