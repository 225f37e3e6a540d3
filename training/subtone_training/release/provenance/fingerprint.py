"""Digests of a training's labels and settings, as the model history stores them."""

import hashlib
from collections.abc import Collection
from dataclasses import dataclass

from subtone_schemas.tasks import TaskSettings

# These say where labels come from or how the work is done. What they change shows in the labels, or not at all.
_IGNORED_SETTINGS = {"kind", "base", "labeled_limit", "sides", "device", "effort", "thresholds"}
_FLAG_SUFFIX = "?"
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

    def __str__(self) -> str:
        return f"{self.labels}+{self.settings}"


def settings_digest(settings: TaskSettings, flags: Collection[str] = ()) -> str:
    """Return a hash of each setting, and mark those that came from command-line flags.

    Defaults are left out, so that a release which adds a setting changes nothing.
    """
    chosen = settings.model_dump(mode="json", exclude=_IGNORED_SETTINGS, exclude_defaults=True)
    parts = ["settings"]
    for name, value in chosen.items():
        digest = hashlib.sha256(f"{name}={value}".encode()).hexdigest()[:_DIGEST_LENGTH]
        if name in flags:
            digest += _FLAG_SUFFIX
        parts.append(digest)
    return ",".join(parts)


def are_same_settings(recorded: str, current: str) -> bool:
    """Compare two digests. A rebuild that does not repeat the flags of `train` has changed nothing."""
    recorded_parts = recorded.split(",")
    required = {part for part in recorded_parts if not part.endswith(_FLAG_SUFFIX)}
    allowed = {part.removesuffix(_FLAG_SUFFIX) for part in recorded_parts}
    return required <= set(current.split(",")) <= allowed
