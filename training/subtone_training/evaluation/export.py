"""Exports a fitted classifier as a bundle with no version, and proves that serving computes what training did."""

from collections.abc import Sequence

import numpy as np
import torch
from msgspec.structs import replace
from scipy import sparse

from subtone_schemas.events import Event
from subtone_schemas.manifest import Manifest, Probe
from subtone_training.data.terms import TERMS, term_matrix
from subtone_training.evaluation.metrics import Floats
from subtone_training.recipes.networks.export import export
from subtone_training.recipes.networks.sequences import Sequences
from subtone_training.recipes.networks.servable import Servable
from subtone_workers.core.bundle import GRAPH, VOCABULARY, Bundle
from subtone_workers.core.runners.classifier import ClassifierRunner
from subtone_workers.core.runners.graph import PARITY_TOLERANCE

PROBE_DECIMALS = 5
_PROBE_LENGTHS = (1, 7, 20)
_PROBE_ID_STEP = 37
_EXTRA_PROBE_TERMS = 4


def package(
    model: Servable, manifest: Manifest, samples: Sequence[Event], topic_weights: Floats | None = None
) -> Bundle:
    """Export the model, with its own reading, window and probes put into the manifest."""
    probes = tuple(_make_probe(model, length) for length in _PROBE_LENGTHS)
    manifest = replace(manifest, reading=model.reading, window=model.window, probes=probes)
    files = {GRAPH: export(model, topic_weights), VOCABULARY: model.vocabulary.to_file()}
    bundle = Bundle.seal(manifest, files)

    served_logits = ClassifierRunner(bundle).logits(samples)
    gap = np.abs(served_logits - trained_logits(model, samples)).max()
    # Negated, so that NaN fails too.
    if not gap <= PARITY_TOLERANCE:
        raise RuntimeError(f"the ONNX graph's logits are up to {gap:.3g} away from PyTorch's")
    return bundle


def trained_logits(model: Servable, events: Sequence[Event]) -> Floats:
    """Return the logits as PyTorch and scikit-learn compute them."""
    parts = []
    if model.network:
        sequences = Sequences(events, model.reading, model.vocabulary, model.window)
        parts.append(sequences.logits(model.network, np.arange(len(events))))
    if model.linear:
        parts.append(model.linear.logits(term_matrix(events, model.reading)))
    return np.asarray(np.sum(parts, axis=0))


@torch.no_grad()
def _make_probe(model: Servable, length: int) -> Probe:
    """Make up a text of `length` words from all over the vocabulary, and record the model's logits for it."""
    ids = 1 + np.arange(length) * _PROBE_ID_STEP % (len(model.vocabulary) - 1)
    terms = np.zeros(0, np.intp)
    parts = []
    if model.network:
        device = model.network.stack.embedding.weight.device
        batch = torch.from_numpy(ids[None]).to(device)
        lengths = torch.tensor([length], device=device)
        parts.append(model.network.eval()(batch, lengths).cpu().numpy())
    if model.linear:
        columns = model.linear.features.columns
        step = 1 + len(columns) // (_EXTRA_PROBE_TERMS + length)
        terms = columns[::step]
        row = sparse.csr_matrix((np.ones(len(terms)), terms, [0, len(terms)]), (1, TERMS))
        parts.append(model.linear.logits(row))
    logits = np.sum(parts, axis=0)[0].round(PROBE_DECIMALS)
    return Probe(tuple(ids.tolist()), tuple(terms.tolist()), tuple(logits.tolist()))
