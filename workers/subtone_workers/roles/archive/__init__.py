"""`subtone archive`: events, labels and feedback in, Parquet out."""
