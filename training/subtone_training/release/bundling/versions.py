"""Gives bundles their versions."""

import hashlib
from datetime import UTC, datetime

import msgspec
from msgspec.structs import replace

from subtone_schemas.manifest import Manifest
from subtone_schemas.tasks import TaskSettings
from subtone_training.release.bundling.card import card_of, with_new_rules
from subtone_workers.core.bundle import CARD, Bundle
from subtone_workers.core.decoding.dates import format_time


def with_new_version(manifest: Manifest) -> Manifest:
    now = datetime.now(UTC)
    # The same graph may be made twice in a second, under other settings.
    digest = hashlib.sha256(msgspec.json.encode([manifest, now])).hexdigest()
    return replace(manifest, version=f"{now:%Y%m%d-%H%M%S}-{digest[:6]}", created_at=format_time(now))


def reissue_with_abstention(bundle: Bundle, settings: TaskSettings) -> Bundle | None:
    """Return a new version under the settings' rules for abstaining, or None if it has them already."""
    chosen_rules = settings.model_dump(include={"min_confidence", "english_only"}, exclude_none=True)
    rules = replace(bundle.manifest.abstention, **chosen_rules)
    if rules == bundle.manifest.abstention:
        return None
    manifest = replace(with_new_version(bundle.manifest), abstention=rules)
    card = with_new_rules(card_of(bundle), bundle.manifest, manifest)
    return Bundle.seal(manifest, {**bundle.files, CARD: card.encode()})
