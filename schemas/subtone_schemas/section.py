"""The base of every table in `subtone.toml`."""

import difflib
from collections.abc import Iterable, Sequence

from pydantic import BaseModel, ConfigDict


class Section(BaseModel):
    """A misspelled key is an error, and errors never repeat a value, which may be a secret."""

    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True, frozen=True)


def nearest_names(name: str, known_names: Iterable[str], count: int) -> list[str]:
    """Return the known names that a mistyped one may stand for, in any case, the likeliest first."""
    name_by_folded = {known.casefold(): known for known in known_names}
    matches = difflib.get_close_matches(name.casefold(), name_by_folded, n=count)
    return [name_by_folded[match] for match in matches]


def no_such_setting(place: Sequence[str], known_keys: Iterable[str]) -> str:
    """Return the message for an unknown key. `known_keys` are those of its table."""
    *tables, key = place
    message = f"there is no setting {'.'.join(place)}"
    near_keys = nearest_names(key, known_keys, count=1)
    if not near_keys:
        return message
    return f"{message} (did you mean {'.'.join([*tables, *near_keys])}?)"
