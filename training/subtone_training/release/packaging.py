"""Turns a trained model into a bundle, and proves that serving computes what training did."""

import hashlib
from collections.abc import Sequence
from datetime import UTC, datetime

import msgspec
import numpy as np
import torch
from msgspec.structs import replace
from numpy.typing import NDArray
from scipy import sparse

from subtone_schemas.events import Event
from subtone_schemas.manifest import Manifest, Probe
from subtone_schemas.tasks import TaskSettings
from subtone_training.data.terms import TERMS, term_matrix
from subtone_training.recipes.networks.export import export
from subtone_training.recipes.networks.sequences import Sequences
from subtone_training.recipes.workbench import Servable
from subtone_training.release.card import with_new_rules
from subtone_workers.core.bundle import CARD, GRAPH, VOCABULARY, Bundle
from subtone_workers.core.decoding.dates import format_time
from subtone_workers.core.runners.classifier import ClassifierRunner
from subtone_workers.core.runners.graph import PARITY_TOLERANCE

Floats = NDArray[np.float64]


def trained_logits(model: Servable, events: Sequence[Event]) -> Floats:
    """Return the logits as PyTorch and scikit-learn compute them."""
    parts = []
    if model.network:
        sequences = Sequences(events, model.reading, model.vocabulary, model.window)
        parts.append(sequences.logits(model.network, np.arange(len(events))))
    if model.linear:
        parts.append(model.linear.logits(term_matrix(events, model.reading)))
    return np.asarray(np.sum(parts, axis=0))


def package(model: Servable, manifest: Manifest, samples: Sequence[Event], topic: Floats | None = None) -> Bundle:
    """Export the model, with its own reading, window and probes put into the manifest."""
    probes = tuple(_probe(model, length) for length in (1, 7, 20))
    manifest = replace(manifest, reading=model.reading, window=model.window, probes=probes)
    bundle = Bundle.seal(manifest, {GRAPH: export(model, topic), VOCABULARY: model.vocabulary.to_file()})
    gap = np.abs(ClassifierRunner(bundle).logits(samples) - trained_logits(model, samples)).max()
    if not gap <= PARITY_TOLERANCE:
        raise RuntimeError(f"the ONNX graph's logits are up to {gap:.3g} away from PyTorch's")
    return bundle


def stamped(bundle: Bundle) -> Manifest:
    """Return the bundle's manifest, with a new version."""
    moment = datetime.now(UTC)
    # The same graph may be made twice in a second, under other settings.
    digest = hashlib.sha256(msgspec.json.encode([bundle.manifest, moment])).hexdigest()
    return replace(bundle.manifest, version=f"{moment:%Y%m%d-%H%M%S}-{digest[:6]}", created_at=format_time(moment))


def with_abstention(bundle: Bundle, settings: TaskSettings) -> Bundle | None:
    """Return a new version under the settings' rules for abstaining, or None if it has them already."""
    chosen = settings.model_dump(include={"min_confidence", "english_only"}, exclude_none=True)
    rules = replace(bundle.manifest.abstention, **chosen)
    if rules == bundle.manifest.abstention:
        return None
    manifest = replace(stamped(bundle), abstention=rules)
    card = with_new_rules(bundle.files.get(CARD, b"").decode(), bundle.manifest, manifest)
    return Bundle.seal(manifest, {**bundle.files, CARD: card.encode()})


@torch.no_grad()
def _probe(model: Servable, length: int) -> Probe:
    ids = 1 + np.arange(length) * 37 % (len(model.vocabulary) - 1)
    terms = np.zeros(0, np.intp)
    parts = []
    if model.network:
        device = model.network.stack.embedding.weight.device
        inputs = torch.from_numpy(ids[None]).to(device), torch.tensor([length], device=device)
        parts.append(model.network.eval()(*inputs).cpu().numpy())
    if model.linear:
        terms = model.linear.features.columns[:: 1 + len(model.linear.features.columns) // (4 + length)]
        parts.append(model.linear.logits(sparse.csr_matrix((np.ones(len(terms)), terms, [0, len(terms)]), (1, TERMS))))
    return Probe(tuple(ids.tolist()), tuple(terms.tolist()), tuple(np.sum(parts, axis=0)[0].round(5).tolist()))
