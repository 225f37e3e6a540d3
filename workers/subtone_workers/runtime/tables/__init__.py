"""Labels tables in memory: those of pandas, Polars and Arrow. Neither pandas nor Polars is ever imported here."""
