"""Tells which spellings are one name."""

import unicodedata
from functools import lru_cache


@lru_cache(maxsize=2**14)
def tidy_name(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).split())


def fold_name(name: str) -> str:
    """Make spellings that differ in case, spacing or Unicode form equal."""
    return tidy_name(name).casefold()
