"""Makes a candidate from a finished model and the archive's feedback: the same model, with an adjustment."""

import logging
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from subtone_schemas.events import Event
from subtone_schemas.manifest import Probe, Reading
from subtone_training.data.dataset import MIN_EXAMPLES_PER_LABEL, Dataset, TooFewLabelsError, text_key
from subtone_training.data.near_copies import near_copy_groups
from subtone_training.data.terms import term_matrix
from subtone_training.evaluation.metrics import Floats, fit_calibration
from subtone_training.evaluation.served import calibrated_logits, dataset_with, seen_file, seen_keys, with_labels
from subtone_training.recipes.linear import fit_linear
from subtone_training.recipes.networks.adjusted_graph import TermWeights, adjustment_in, with_adjustment
from subtone_training.release.card import write_adjusted_card
from subtone_training.release.corrections.evidence import Observations, Source, weigh_evidence
from subtone_training.release.corrections.fitting import fit_adjustment, shift
from subtone_training.release.corrections.verdict import judge_adjustment
from subtone_training.release.gate import Candidate
from subtone_training.release.harvest import Harvest
from subtone_training.release.packaging import stamped
from subtone_workers.core.bundle import CARD, GRAPH, SEEN, Bundle
from subtone_workers.core.runners.classifier import ClassifierRunner
from subtone_workers.core.runners.graph import PARITY_TOLERANCE

log = logging.getLogger(__name__)
_FEWEST_CORRECTIONS = 5
_FEWEST_OTHERS = 20
_PARITY_SAMPLES = 200


def adjust(base: Bundle, found: Harvest, seed: int) -> Candidate:
    model = ClassifierRunner(base)
    labels = base.manifest.labels
    seen = seen_keys(base)
    feedback = dataset_with(labels, with_labels(labels, found.feedback.values()))
    if not len(feedback):
        raise TooFewLabelsError("too few labels: there is no feedback on an archived record")
    examples = dataset_with(labels, with_labels(labels, found.examples_without_feedback))
    uncorrected = _not_among(found.unlabeled, seen | found.feedback.keys() | found.examples.keys())
    example_logits = _unseen_logits(model, examples, seen, seed)
    if example_logits is None:
        examples = dataset_with(examples.labels, [])
        example_logits = np.zeros((0, len(examples.labels)))

    events = [*feedback.events, *uncorrected, *examples.events]
    sizes = [len(feedback), len(uncorrected), len(examples)]
    rows = Observations(
        terms=term_matrix(events, base.manifest.reading),
        logits=np.vstack([calibrated_logits(model, [*feedback.events, *uncorrected]), example_logits]),
        labels=np.concatenate([feedback.targets, np.zeros(len(uncorrected), np.intp), examples.targets]),
        sources=np.repeat([Source.FEEDBACK, Source.UNCORRECTED, Source.EXAMPLE], sizes),
        is_seen=np.array([key in seen for key in feedback.keys] + [False] * (len(events) - len(feedback))),
    )
    _require_enough(rows)
    log.info("Adjusting the model by %d texts with feedback, %d without, and %d examples", *sizes)
    evidence = weigh_evidence(rows, base.manifest.scores.get("accuracy", 1))
    adjustment = fit_adjustment(rows, evidence, near_copy_groups(events), seed)
    verdict = judge_adjustment(rows, evidence, adjustment.held_out_logits)
    bundle = _package(base, adjustment.weights / np.float32(base.manifest.calibration.scale), feedback)
    figures = verdict.figures
    note = (
        f"mends {figures['mended']:,.0f} of {figures['corrections']:,.0f} held-out corrections, and moves "
        f"estimated accuracy by {figures['gain']:+.3f} on {figures['examples']:,.0f} texts"
    )
    return Candidate(bundle, verdict, note)


def unadjusted_logits(bundle: Bundle, events: Sequence[Event]) -> Floats:
    """Return the calibrated logits of the model as it was before any correction."""
    logits = calibrated_logits(ClassifierRunner(bundle), events)
    weights = adjustment_in(bundle.files[GRAPH])
    if weights is None:
        return logits
    return logits - bundle.manifest.calibration.scale * shift(term_matrix(events, bundle.manifest.reading), weights)


def _not_among(events: Sequence[Event], keys: set[int]) -> list[Event]:
    distinct = {text_key(event): event for event in events}
    return [event for key, event in distinct.items() if key not in keys]


def _require_enough(rows: Observations) -> None:
    corrections = (rows.is_correction & ~rows.is_seen).sum()
    if corrections < _FEWEST_CORRECTIONS:
        raise TooFewLabelsError(f"too few labels: {corrections} corrections are new, of {_FEWEST_CORRECTIONS} needed")
    if (~rows.is_correction & ~rows.is_seen).sum() < _FEWEST_OTHERS:
        raise TooFewLabelsError(
            f"too few labels: {corrections:,} corrections alone cannot show what the live model gets right. "
            "Archive the records that needed no correction too, or give labeled examples with --base"
        )


def _unseen_logits(model: ClassifierRunner, examples: Dataset, seen: set[int], seed: int) -> Floats | None:
    """A model is too sure of its own examples to show what a change breaks, so a cross-validated one stands in."""
    if not len(examples):
        return None
    logits = calibrated_logits(model, examples.events)
    is_seen = np.array([key in seen for key in examples.keys])
    if not is_seen.any():
        return logits
    if np.bincount(examples.targets, minlength=len(examples.labels)).min() < MIN_EXAMPLES_PER_LABEL // 2:
        return None
    logits[is_seen] = _cross_validated(examples, model.manifest.reading, seed)[is_seen]
    return logits


def _cross_validated(examples: Dataset, reading: Reading, seed: int) -> Floats:
    logits = np.zeros((len(examples), len(examples.labels)))
    for rows in examples.folds(seed):
        path = fit_linear(examples.without(rows), reading)
        logits[rows] = path.logits(term_matrix(examples.take(rows).events, reading))
    calibration = fit_calibration(examples, logits)
    return np.asarray(logits * calibration.scale + calibration.bias)


def _package(base: Bundle, added: TermWeights, feedback: Dataset) -> Bundle:
    earlier = adjustment_in(base.files[GRAPH])
    graph = with_adjustment(base.files[GRAPH], added if earlier is None else earlier + added)
    seen = seen_keys(base) | set(feedback.keys)
    manifest = replace(
        base.manifest,
        probes=tuple(_shifted(probe, added) for probe in base.manifest.probes),
        data=replace(base.manifest.data, fingerprint=feedback.fingerprint(), labeled=len(seen)),
    )
    bundle = Bundle.seal(manifest, {**base.files, GRAPH: graph, SEEN: seen_file(list(seen))})
    samples = feedback.events[:_PARITY_SAMPLES]
    expected = ClassifierRunner(base).logits(samples) + shift(term_matrix(samples, manifest.reading), added)
    gap = np.abs(ClassifierRunner(bundle).logits(samples) - expected).max()
    if not gap <= PARITY_TOLERANCE * max(1, np.abs(expected).max()):
        raise RuntimeError(f"the ONNX graph's logits are up to {gap:.3g} away from the adjustment's")
    manifest = stamped(bundle)
    card = write_adjusted_card(base.files.get(CARD, b"").decode(), manifest, len(feedback))
    return Bundle.seal(manifest, {**bundle.files, CARD: card.encode()})


def _shifted(probe: Probe, added: TermWeights) -> Probe:
    terms = [term for term in probe.terms if term]
    logits = probe.logits + added[terms].sum(axis=0) / np.sqrt(max(1, len(terms)))
    return replace(probe, logits=tuple(logits.round(5).tolist()))
