"""Tells whether a rebuild has any labels or settings that no earlier training had."""

import hashlib
from collections.abc import Collection
from dataclasses import dataclass

from subtone_schemas.tasks import TaskSettings
from subtone_workers.core.bundle import CARD, Bundle

# These say where labels come from or where the work is done. What they change shows in the labels, or not at all.
_NOT_OF_THE_MODEL = {"kind", "base", "labeled_limit", "sides", "device"}
_OPTIONAL = "?"


@dataclass(frozen=True)
class Inputs:
    """Digests of what a training was given. `settings` is empty in a history that did not record them."""

    labels: str
    settings: str

    @classmethod
    def parse(cls, fingerprint: str) -> "Inputs":
        labels, _, settings = fingerprint.partition("+")
        return cls(labels, settings)

    def __str__(self) -> str:
        return f"{self.labels}+{self.settings}"


def settings_digest(settings: TaskSettings, flags: Collection[str] = ()) -> str:
    """Return a hash of each setting. Defaults are left out, so that a release which adds a setting changes nothing."""
    parts = ["settings"]
    for name, value in settings.model_dump(mode="json", exclude=_NOT_OF_THE_MODEL, exclude_defaults=True).items():
        digest = hashlib.sha256(f"{name}={value}".encode()).hexdigest()[:8]
        parts.append(digest + _OPTIONAL if name in flags else digest)
    return ",".join(parts)


def are_same_settings(recorded: str, current: str) -> bool:
    """A rebuild that does not repeat the flags of `train` has changed nothing."""
    parts = recorded.split(",")
    required = {part for part in parts if not part.endswith(_OPTIONAL)}
    return required <= set(current.split(",")) <= {part.removesuffix(_OPTIONAL) for part in parts}


def shows_other_settings(bundle: Bundle, settings: TaskSettings) -> bool:
    """For a model whose settings were not recorded: whether its bundle contradicts one that the user has chosen."""
    manifest = bundle.manifest
    card = bundle.files.get(CARD, b"").decode()
    shown = {
        "recipe": manifest.recipe,
        "fields": manifest.reading.fields,
        "min_confidence": manifest.abstention.min_confidence,
        "english_only": manifest.abstention.english_only,
        "description": manifest.data.description,
    }
    if manifest.recipe == "distill":
        shown["teacher"] = card.partition("teacher `")[2].partition("`")[0]
    if manifest.window.cutoff > 1:
        shown |= {"cutoff": manifest.window.cutoff, "keep": manifest.window.keep}
    chosen = settings.model_dump(exclude_defaults=True)
    return any(chosen[name] != value for name, value in shown.items() if name in chosen)
