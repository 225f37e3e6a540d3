"""The base of every table in `subtone.toml`."""

from pydantic import BaseModel, ConfigDict


class Section(BaseModel):
    """A misspelled key is an error, and errors never repeat a value, which may be a secret."""

    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True, frozen=True)
