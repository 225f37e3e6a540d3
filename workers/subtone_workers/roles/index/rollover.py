"""Decides about a name that stands for several indices, as an alias does once it has rolled over."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from subtone_schemas.errors import SubtoneError
from subtone_workers.roles.index.hazards import Index

# A rollover counts in six digits, perhaps after a date. A data stream's indices start with a dot.
_GENERATION = re.compile(r"([^.].*?)(?:-\d{4}[.-]\d\d(?:[.-]\d\d)?)?-(\d{6})")
_WRITE_BLOCKS = ("index.blocks.write", "index.blocks.read_only")


def newest_first(name: str, aliases_by_index: Mapping[str, Mapping[str, Any]]) -> list[str]:
    """Order the indices, with the one that takes new documents first. Raise unless they hold one collection."""
    options_by_index = {index: aliases.get(name, {}) for index, aliases in aliases_by_index.items()}
    if any("index_routing" in options for options in options_by_index.values()):
        raise SubtoneError(f"will not write to {name}: it stands for several indices, and sets their routing")

    indices = sorted(options_by_index, key=_age_key, reverse=True)
    write_indices = [index for index in indices if options_by_index[index].get("is_write_index")]
    if write_indices:
        return list(dict.fromkeys([*write_indices, *indices]))
    if _are_generations(indices):
        return indices
    cause = f"it stands for {len(indices)} indices, in which one id may name different documents"
    raise SubtoneError(f"will not write to {name}: {cause}. Name one index, or an alias that has a write index")


def is_read_only(index: Index) -> bool:
    """A full disk sets another block, which is lifted by itself."""
    return any(index.settings.get(block) == "true" for block in _WRITE_BLOCKS)


def _are_generations(indices: Sequence[str]) -> bool:
    stems = set()
    for index in indices:
        generation = _GENERATION.fullmatch(index)
        if not generation:
            return False
        stems.add(generation[1])
    return len(stems) == 1


def _age_key(index: str) -> tuple[str, str]:
    """A lifecycle policy may add a prefix to an old index's name, and keeps its number."""
    return index.rpartition("-")[2], index
