"""Exports a fitted `structure` model as a bundle with no version, which the `pairs` runner can serve."""

import hashlib
from collections.abc import Sequence

import msgspec
import numpy as np

from subtone_schemas.events import Post
from subtone_schemas.manifest import AbstentionRules, Calibration, Manifest, Probe, TrainingData
from subtone_training.data.marked_posts import MarkedPost
from subtone_training.evaluation.metrics import Floats
from subtone_training.recipes.networks.export import export_sum
from subtone_training.recipes.structure import STRUCTURE, StructureModel
from subtone_workers.core.bundle import GRAPH, VOCABULARY, Bundle

_LABELS = ("justified", "unjustified")
_PROBE_FEATURES = 20


def package_pairs(task: str, model: StructureModel, examples: Sequence[MarkedPost]) -> Bundle:
    """`examples` are those that the model was fitted on."""
    # Row 0 is for the features that the model does not know.
    weight_table = np.array([0, *model.weights.values()])
    manifest = Manifest(
        task=task,
        kind=Post.kind,
        labels=_LABELS,
        runner="pairs",
        recipe=STRUCTURE,
        calibration=Calibration(scale=1, bias=(0, 0)),
        abstention=AbstentionRules(min_words=2),
        pairs=model.rules,
        probes=(_make_probe(weight_table),),
        data=TrainingData(_fingerprint(examples), labeled=len(examples), unlabeled=0, description=""),
    )
    feature_names = "\n".join(model.weights)
    return Bundle.seal(manifest, {GRAPH: export_sum(weight_table), VOCABULARY: feature_names.encode()})


def _make_probe(weight_table: Floats) -> Probe:
    step = 1 + len(weight_table) // _PROBE_FEATURES
    features = list(range(1, len(weight_table), step))
    log_odds = float(weight_table[features].sum())
    return Probe(ids=(), terms=tuple(features), logits=(log_odds, 0))


def _fingerprint(examples: Sequence[MarkedPost]) -> str:
    bodies_and_links = sorted((example.post.body, example.links) for example in examples)
    return hashlib.sha256(msgspec.json.encode(bodies_and_links)).hexdigest()
