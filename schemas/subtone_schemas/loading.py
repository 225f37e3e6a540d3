"""Reads the settings: flags beat `SUBTONE_*` variables, and those beat `subtone.toml`."""

import os
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, get_args, get_origin

from pydantic import ValidationError
from pydantic_core import ErrorDetails
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict

from subtone_schemas.errors import SubtoneError
from subtone_schemas.section import no_such_setting
from subtone_schemas.settings import Settings

CONFIG_VARIABLE = "SUBTONE_CONFIG"
DEFAULT_CONFIG = Path("subtone.toml")
_TABLES_OF_KIND = ("kinds", "input")
_STEPS_TO_KEY_OF_KIND = 3


class _Variables(BaseSettings, Settings):
    """Tells pydantic-settings which variables there are."""

    model_config = SettingsConfigDict(env_prefix="SUBTONE_", env_nested_delimiter="__", env_ignore_empty=True)


def load_settings(config: Path | str | None = None, /, **flags: Any) -> Settings:
    """Return the settings of this process. A flag that is None counts as not given.

    Without `config`, the file is the one that `SUBTONE_CONFIG` names, or else `subtone.toml` if there is one.

    Example:
        >>> load_settings(broker="kafka:9092", drift={"bucket_hours": 6}).drift.bucket_hours
        6
    """
    given_flags = {name: value for name, value in flags.items() if value is not None}
    try:
        values = _read_config(config or os.environ.get(CONFIG_VARIABLE))
        values = _merge(values, EnvSettingsSource(_Variables)())
        values = _merge(values, given_flags)
        return Settings(**values)
    except ValidationError as error:
        problems = "; ".join(map(_describe, error.errors()))
        raise SubtoneError(f"Bad settings. {problems}") from None
    except (OSError, ValueError) as error:
        raise SubtoneError(f"Bad settings. {error}") from None


def _read_config(named: Path | str | None) -> dict[str, Any]:
    if not named and not DEFAULT_CONFIG.exists():
        return {}
    path = Path(named or DEFAULT_CONFIG)
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise SubtoneError(f"{path} is not valid TOML: {error}") from error


def _merge(base: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Tables are merged key by key, so that one variable does not hide the rest of its table."""
    merged = dict(base)
    for key, value in overrides.items():
        if isinstance(value, Mapping) and isinstance(merged.get(key), Mapping):
            merged[key] = _merge(merged[key], value)
        else:
            merged[key] = value
    return merged


def _describe(problem: ErrorDetails) -> str:
    place = [str(step) for step in problem["loc"]]
    if problem["type"] == "extra_forbidden":
        return _describe_misplaced(place) or no_such_setting(place, _keys_of_table(place[:-1]))
    message = problem["msg"].removeprefix("Value error, ")
    if not place:
        return message
    return f"{'.'.join(place)}: {message}"


def _describe_misplaced(place: Sequence[str]) -> str | None:
    """Tell where a key belongs, if it stands in the wrong one of a kind's two tables, or was added below one."""
    if len(place) != _STEPS_TO_KEY_OF_KIND or place[0] not in _TABLES_OF_KIND:
        return None
    _, kind, key = place
    message = f"there is no setting {'.'.join(place)}"
    for table in _TABLES_OF_KIND:
        if key in _keys_of_table([table, kind]):
            return f"{message} (`{key}` belongs under [{table}.{kind}])"
    if key in Settings.model_fields:
        return f"{message} (`{key}` belongs at the top of the file, before any table)"
    return None


def _keys_of_table(place: Sequence[str]) -> list[str]:
    """Return the keys that a table such as `kinds.ticket` may have."""
    table: Any = Settings
    for step in place:
        if get_origin(table) in (dict, list):
            table = get_args(table)[-1]
        else:
            table = table.model_fields[step].annotation
    return list(table.model_fields)
