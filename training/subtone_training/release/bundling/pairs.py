"""Bundles a fitted `structure` model."""

from collections.abc import Sequence

from msgspec.structs import replace

from subtone_schemas.manifest import Calibration
from subtone_training.data.dataset import text_key
from subtone_training.data.marked_posts import MarkedPost
from subtone_training.evaluation.metrics import Figures
from subtone_training.evaluation.pairs.export import package_pairs
from subtone_training.evaluation.seen_texts import seen_file
from subtone_training.recipes.structure import StructureModel
from subtone_training.release.bundling.card import write_pairs_card
from subtone_training.release.bundling.versions import with_new_version
from subtone_workers.core.bundle import CARD, SEEN, Bundle


def bundle_pairs(
    task: str,
    model: StructureModel,
    examples: Sequence[MarkedPost],
    *,
    scale: float,
    detecting_scale: float,
    figures: Figures,
    description: str,
) -> Bundle:
    """`scale` calibrates a post's score, and `detecting_scale` shrinks it further where claims had to be detected."""
    exported = package_pairs(task, model, examples)
    manifest = replace(
        with_new_version(exported.manifest),
        calibration=Calibration(scale, bias=(0, 0)),
        pairs=replace(model.rules, detecting_scale=detecting_scale),
        scores=figures,
        data=replace(exported.manifest.data, description=description),
    )
    seen = seen_file([text_key(example.post) for example in examples])
    card = write_pairs_card(manifest)
    return Bundle.seal(manifest, {**exported.files, SEEN: seen, CARD: card.encode()})
