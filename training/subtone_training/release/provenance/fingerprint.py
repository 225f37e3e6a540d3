"""Digests of a training's labels and settings, as the model history stores them."""

import hashlib
from collections.abc import Collection
from dataclasses import dataclass

from subtone_schemas.tasks import TaskSettings

# These say where labels come from or how the work is done. What they change shows in the labels, or not at all.
_IGNORED_SETTINGS = {"kind", "base", "labeled_limit", "sides", "device", "effort", "thresholds"}
_OPTIONAL_SUFFIX = "?"
_DIGEST_LENGTH = 8


@dataclass(frozen=True)
class Fingerprint:
    """What a training was given."""

    labels: str
    settings: str
    """Empty in a history that did not record them."""

    @classmethod
    def parse(cls, stored: str) -> "Fingerprint":
        labels, _, settings = stored.partition("+")
        return cls(labels, settings)

    def names_recipe(self, recipe: str) -> bool:
        return _digest_of("recipe", recipe) in _all_parts(self.settings)

    def has_flag(self, name: str, value: object) -> bool:
        return _digest_of(name, value) + _OPTIONAL_SUFFIX in self.settings.split(",")

    def __str__(self) -> str:
        return f"{self.labels}+{self.settings}"


def settings_digest(settings: TaskSettings, flags: Collection[str] = (), unused: Collection[str] = ()) -> str:
    """Return a hash of each setting, and mark as optional the command-line flags and what the recipe does not use.

    Defaults are left out, so that a release which adds a setting changes nothing.
    """
    chosen = settings.model_dump(mode="json", exclude=_IGNORED_SETTINGS, exclude_defaults=True)
    parts = ["settings"]
    for name, value in chosen.items():
        digest = _digest_of(name, value)
        if name in flags or name in unused:
            digest += _OPTIONAL_SUFFIX
        parts.append(digest)
    return ",".join(parts)


def are_same_settings(recorded: str, current: str) -> bool:
    """Compare two digests. A rebuild that does not repeat the flags of `train` has changed nothing."""
    return _required_parts(recorded) <= _all_parts(current) and _required_parts(current) <= _all_parts(recorded)


def _digest_of(name: str, value: object) -> str:
    return hashlib.sha256(f"{name}={value}".encode()).hexdigest()[:_DIGEST_LENGTH]


def _required_parts(digest: str) -> set[str]:
    return {part for part in digest.split(",") if not part.endswith(_OPTIONAL_SUFFIX)}


def _all_parts(digest: str) -> set[str]:
    return {part.removesuffix(_OPTIONAL_SUFFIX) for part in digest.split(",")}
