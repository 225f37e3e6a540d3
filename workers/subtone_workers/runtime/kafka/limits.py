"""How many bytes go to and come from Kafka at a time, and how long a connection may be idle."""

MAX_REQUEST_BYTES = 950_000
"""Of batches in one produce request. Some clusters hang up on a request of over 1,000,000 bytes."""
MAX_OUTPUT_BYTES = 900_000
"""Of one record, with its key and headers."""
BATCH_BYTES = MAX_REQUEST_BYTES // 3
MAX_UNPACKED_BYTES = 8 * 2**20
"""Of values in hand at once. A fetch's own limit counts compressed bytes, which can be hundreds of times fewer."""

KEEP_ALIVE_OPTIONS = {"connections_max_idle_ms": 180_000, "metadata_max_age_ms": 180_000}
"""Azure drops a connection that is idle for 240 s, and tells neither end."""
