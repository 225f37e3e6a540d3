"""The base of every table in `subtone.toml`."""

import difflib
from collections.abc import Iterable, Sequence

from pydantic import BaseModel, ConfigDict


class Section(BaseModel):
    """A misspelled key is an error, and errors never repeat a value, which may be a secret."""

    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True, frozen=True)


def no_such_setting(place: Sequence[str], known_keys: Iterable[str]) -> str:
    """Return the message for an unknown key. `known_keys` are those of its table."""
    *tables, key = place
    message = f"there is no setting {'.'.join(place)}"
    near_keys = difflib.get_close_matches(key, known_keys, n=1)
    if not near_keys:
        return message
    return f"{message} (did you mean {'.'.join([*tables, *near_keys])}?)"
