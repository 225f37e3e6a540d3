"""The Parquet archive of the stream."""
