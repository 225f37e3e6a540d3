"""The entries of a task's history, and the state that each action leads to."""

from typing import Literal

import msgspec

from subtone_schemas.errors import SubtoneError

HISTORY_FORMAT = 1
Action = Literal["train", "promote", "refuse", "shadow", "rollback"]


class Entry(msgspec.Struct, frozen=True, kw_only=True):
    """One change. It holds the whole state, so writing this one file is an atomic switch."""

    format: int = HISTORY_FORMAT
    action: Action
    at: str
    version: str | None
    live: str | None
    """None stands for the starter model."""
    shadow: str | None
    earlier: tuple[str | None, ...]
    """The versions that were live before, for rollbacks."""
    note: str = ""
    figures: dict[str, float] = {}
    fingerprint: str = ""
    """Of the labels and settings that a training had, so that a rebuild can tell if anything is new."""


EMPTY_HISTORY = Entry(action="promote", at="", version=None, live=None, shadow=None, earlier=())


class LiveModelChangedError(SubtoneError):
    """Another model became live after a decision was made, so the decision no longer holds."""


def next_entry(state: Entry, task: str, action: Action, version: str | None, at: str, *, has_starter: bool) -> Entry:
    live = state.live
    shadow = state.shadow
    earlier = state.earlier
    if action == "rollback":
        if not earlier:
            raise SubtoneError(f"{task} has no earlier model to go back to")
        version = earlier[-1]
        live = version
        earlier = earlier[:-1]
    elif action == "shadow":
        shadow = version
    elif action != "refuse" and version != live:
        if live or has_starter:
            earlier += (live,)
        live = version
        if shadow == version:
            shadow = None
    return Entry(action=action, at=at, version=version, live=live, shadow=shadow, earlier=earlier)
