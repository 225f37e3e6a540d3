"""Bundles a fitted classifier, with rules for abstaining that suit its training examples."""

import logging
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from subtone_schemas.manifest import AbstentionRules, Manifest, Reading
from subtone_schemas.tasks import TaskSettings
from subtone_training.data.dataset import Dataset
from subtone_training.evaluation.cross_validation import CrossValidator
from subtone_training.evaluation.export import package
from subtone_training.evaluation.metrics import Floats
from subtone_training.evaluation.seen_texts import seen_file
from subtone_training.recipes.networks.servable import Servable
from subtone_training.recipes.teacher import has_long_texts
from subtone_training.recipes.topic_gate import fit_topic_gate
from subtone_training.release.bundling.card import write_classifier_card
from subtone_training.release.bundling.versions import with_new_version
from subtone_workers.core.bundle import CARD, SEEN, Bundle
from subtone_workers.core.text.batch import Batch

log = logging.getLogger(__name__)
_MIN_WORDS_OF_LONG_TEXTS = 5
_MIN_WORDS_OF_SHORT_TEXTS = 2
_SHORTEST_TEXTS_QUANTILE = 0.02
_MAX_FOREIGNNESS_OF_ENGLISH = 0.05


class _TopicGate(NamedTuple):
    """Both are None for a model that never abstains as `off_topic`."""

    weights: Floats | None = None
    threshold: float | None = None


def bundle_classifier(model: Servable, manifest: Manifest, validator: CrossValidator, seen: Dataset) -> Bundle:
    """`seen` holds those of the validator's examples that the model learned from."""
    settings = validator.bench.settings
    topic_gate = _fit_topic_gate(model, validator.data, settings)
    rules = _abstention_rules(validator, model.reading, topic_gate.threshold)
    exported = package(model, replace(manifest, abstention=rules), validator.sample_events, topic_gate.weights)

    training_data = replace(manifest.data, fingerprint=validator.data.fingerprint(), labeled=len(seen))
    manifest = replace(with_new_version(exported.manifest), data=training_data)
    card = write_classifier_card(manifest, settings)
    return Bundle.seal(manifest, {**exported.files, SEEN: seen_file(seen.keys), CARD: card.encode()})


def _fit_topic_gate(model: Servable, data: Dataset, settings: TaskSettings) -> _TopicGate:
    is_wanted = settings.topic_gate
    if is_wanted is None:
        is_wanted = bool(settings.sides)
    if not is_wanted:
        return _TopicGate()
    if model.linear:
        fitted = fit_topic_gate(data.events, model.reading, model.linear.features)
        if fitted:
            return _TopicGate(*fitted)
    log.info("No off_topic gate: it needs a recipe with a linear path, and texts that share a subject")
    return _TopicGate()


def _abstention_rules(validator: CrossValidator, reading: Reading, min_topic: float | None) -> AbstentionRules:
    """Never refuse the sort of text that the model was trained on."""
    word_counts, foreignness = Batch(validator.sample_events, reading).words_and_foreignness
    usual_min_words = _MIN_WORDS_OF_SHORT_TEXTS
    if has_long_texts(validator.data):
        usual_min_words = _MIN_WORDS_OF_LONG_TEXTS
    words_in_shortest_texts = max(1, int(np.quantile(word_counts, _SHORTEST_TEXTS_QUANTILE)))

    english_only = validator.bench.settings.english_only
    if english_only is None:
        english_only = bool(foreignness.mean() < _MAX_FOREIGNNESS_OF_ENGLISH)
    return AbstentionRules(
        min_confidence=validator.min_confidence,
        min_words=min(usual_min_words, words_in_shortest_texts),
        english_only=english_only,
        min_topic=min_topic,
    )
