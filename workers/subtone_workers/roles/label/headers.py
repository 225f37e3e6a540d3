"""Which of an input's headers go on to its output."""

from collections.abc import Collection

from subtone_workers.core.records.dead_letters import FACT_PREFIX
from subtone_workers.core.records.framing import KEY_SCHEMA_HEADER, VALUE_SCHEMA_HEADER
from subtone_workers.core.records.labeled import OUTPUT_HEADERS

_WILDCARD = "*"
_NEVER_CARRIED = frozenset((VALUE_SCHEMA_HEADER, *OUTPUT_HEADERS))
"""They describe the input's value, and would mislead the readers of ours."""


class CarriedHeaders:
    """The names of `carry_headers`, in any case. One that ends in `*` stands for all that start so."""

    def __init__(self, patterns: Collection[str]) -> None:
        lowered = [pattern.lower() for pattern in patterns]
        self._prefixes = tuple(pattern.removesuffix(_WILDCARD) for pattern in lowered if pattern.endswith(_WILDCARD))
        # An output keeps its input's key, which nobody can read without its schema.
        self._names = {*lowered, KEY_SCHEMA_HEADER}

    def __contains__(self, name: str) -> bool:
        name = name.lower()
        if name in _NEVER_CARRIED:
            return False
        if name in self._names:
            return True
        return name.startswith(self._prefixes) and not name.startswith(FACT_PREFIX)
