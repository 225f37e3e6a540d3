"""Makes a candidate from a finished model and the archive's feedback: the same model, with an adjustment."""

import logging
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from subtone_schemas.events import Event
from subtone_schemas.manifest import Probe
from subtone_training.data.dataset import Dataset, TooFewLabelsError
from subtone_training.data.near_copies import near_copy_groups
from subtone_training.data.terms import term_matrix
from subtone_training.evaluation.export import PROBE_DECIMALS
from subtone_training.evaluation.metrics import Floats
from subtone_training.evaluation.model_labels import dataset_with, with_labels
from subtone_training.evaluation.seen_texts import seen_file, seen_keys
from subtone_training.evaluation.served import calibrated_logits
from subtone_training.recipes.networks.adjusted_graph import TermWeights, adjustment_in, with_adjustment
from subtone_training.release.bundling.card import card_of, write_adjusted_card
from subtone_training.release.bundling.versions import with_new_version
from subtone_training.release.corrections.evidence import weigh_evidence
from subtone_training.release.corrections.gain import describe_gain, judge_adjustment, require_enough
from subtone_training.release.corrections.observations import TextSource
from subtone_training.release.gate.verdict import Candidate
from subtone_training.release.trainers.classifier.rebuild.examples import CollectedExamples
from subtone_training.release.trainers.classifier.rebuild.observing import observe
from subtone_training.release.trainers.classifier.rebuild.term_weights import fit_adjustment, logit_shift
from subtone_workers.core.bundle import CARD, GRAPH, SEEN, Bundle
from subtone_workers.core.runners.classifier import ClassifierRunner
from subtone_workers.core.runners.graph import PARITY_TOLERANCE

log = logging.getLogger(__name__)
_PARITY_SAMPLES = 200


def adjust(base: Bundle, collected: CollectedExamples, seed: int) -> Candidate:
    """Fit term weights that correct the base model's errors, judge them, and add them to its graph."""
    manifest = base.manifest
    feedback = dataset_with(manifest.labels, with_labels(manifest.labels, collected.feedback.values()))
    if not len(feedback):
        raise TooFewLabelsError("too few labels: there is no feedback on an archived record")
    events, observations = observe(base, feedback, collected, seed)
    require_enough(observations)
    counts = np.bincount(observations.sources, minlength=len(TextSource))
    log.info("Adjusting the model by %d texts with feedback, %d without, and %d examples", *counts)

    evidence = weigh_evidence(observations, manifest.scores.get("accuracy", 1))
    adjustment = fit_adjustment(observations, evidence, near_copy_groups(events), seed)
    verdict = judge_adjustment(observations, evidence, adjustment.held_out_logits)
    # The weights were fitted on calibrated logits, and the graph's logits are not calibrated.
    graph_weights = adjustment.weights / np.float32(manifest.calibration.scale)
    return Candidate(_bundle_adjusted(base, graph_weights, feedback), verdict, describe_gain(verdict.figures))


def unadjusted_logits(bundle: Bundle, events: Sequence[Event]) -> Floats:
    """Return the calibrated logits of the model as it was before any correction."""
    logits = calibrated_logits(ClassifierRunner(bundle), events)
    weights = adjustment_in(bundle.files[GRAPH])
    if weights is None:
        return logits
    shift = logit_shift(term_matrix(events, bundle.manifest.reading), weights)
    return logits - bundle.manifest.calibration.scale * shift


def _bundle_adjusted(base: Bundle, added_weights: TermWeights, feedback: Dataset) -> Bundle:
    total_weights = added_weights
    earlier_weights = adjustment_in(base.files[GRAPH])
    if earlier_weights is not None:
        total_weights = earlier_weights + added_weights
    graph = with_adjustment(base.files[GRAPH], total_weights)
    seen = seen_keys(base) | set(feedback.keys)
    manifest = replace(
        base.manifest,
        probes=tuple(_shifted_probe(probe, added_weights) for probe in base.manifest.probes),
        data=replace(base.manifest.data, fingerprint=feedback.fingerprint(), labeled=len(seen)),
    )
    adjusted = Bundle.seal(manifest, {**base.files, GRAPH: graph, SEEN: seen_file(list(seen))})
    _check_parity(base, adjusted, added_weights, feedback.events[:_PARITY_SAMPLES])

    manifest = with_new_version(adjusted.manifest)
    card = write_adjusted_card(card_of(base), manifest, len(feedback))
    return Bundle.seal(manifest, {**adjusted.files, CARD: card.encode()})


def _check_parity(base: Bundle, adjusted: Bundle, added_weights: TermWeights, samples: Sequence[Event]) -> None:
    """Prove that the new graph computes the old one's logits plus the adjustment."""
    shift = logit_shift(term_matrix(samples, base.manifest.reading), added_weights)
    expected = ClassifierRunner(base).logits(samples) + shift
    gap = np.abs(ClassifierRunner(adjusted).logits(samples) - expected).max()
    if not gap <= PARITY_TOLERANCE * max(1, np.abs(expected).max()):
        raise RuntimeError(f"the ONNX graph's logits are up to {gap:.3g} away from the adjustment's")


def _shifted_probe(probe: Probe, added_weights: TermWeights) -> Probe:
    terms = [term for term in probe.terms if term]
    shift = added_weights[terms].sum(axis=0) / np.sqrt(max(1, len(terms)))
    logits = (probe.logits + shift).round(PROBE_DECIMALS)
    return replace(probe, logits=tuple(logits.tolist()))
