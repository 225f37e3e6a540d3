"""Lists names in a message, however many they are."""

from collections.abc import Sequence


def first_few(names: Sequence[str], limit: int = 10) -> str:
    """Return `a, b and 3 more`."""
    listed = ", ".join(names[:limit])
    if len(names) <= limit:
        return listed
    return f"{listed} and {len(names) - limit:,} more"
