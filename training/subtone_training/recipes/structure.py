"""Our recipe: logistic regressions on where a sentence stands among the claims, packaged as a `pairs` bundle."""

import hashlib
from collections.abc import Sequence

import msgspec
import numpy as np
from msgspec.structs import replace
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import precision_recall_curve
from sklearn.model_selection import GroupKFold, cross_val_predict

from subtone_schemas.errors import SubtoneError
from subtone_schemas.manifest import (
    AbstentionRules,
    Calibration,
    Manifest,
    PairRules,
    Probe,
    Reading,
    TrainingData,
    Window,
)
from subtone_training.data.dataset import text_key
from subtone_training.data.marked_posts import Example, Links, measure, overlap, splits
from subtone_training.evaluation.served import seen_file
from subtone_training.recipes.networks.export import export_sum
from subtone_training.release.card import write_pairs_card
from subtone_training.release.packaging import stamped
from subtone_workers.core.bundle import CARD, GRAPH, SEEN, VOCABULARY, Bundle
from subtone_workers.core.labeling import score
from subtone_workers.core.runners.pairs import arguments
from subtone_workers.core.runners.pairs.runner import PairsRunner, post_margin
from subtone_workers.core.runners.scores import Floats

LABELS = ("justified", "unjustified")
_Row = tuple[list[str], bool, str]


def _fit(rows: Sequence[_Row], always: str, strength: float) -> tuple[dict[str, float], list[bool], Floats]:
    """Return each feature's weight, and the targets with their log-odds on threads that were not learned from."""
    features, targets, threads = zip(*rows, strict=True)
    if min(len({row[2] for row in rows if row[1] == target}) for target in (True, False)) < 3:
        raise SubtoneError("too few labels: several threads need claims, premises, and sentences that are neither")
    vectorizer = CountVectorizer(analyzer=list, min_df=2, dtype=np.float64)
    matrix, model = vectorizer.fit_transform(features), LogisticRegression(C=strength, max_iter=500)
    folds = GroupKFold(min(5, len(set(threads))))
    odds = cross_val_predict(model, matrix, np.array(targets), groups=threads, cv=folds, method="decision_function")
    model.fit(matrix, targets)
    weights = dict(zip(vectorizer.get_feature_names_out().tolist(), model.coef_[0].tolist(), strict=True))
    weights[always] += float(model.intercept_[0])
    return weights, list(targets), odds


def _best_bar(targets: list[bool], odds: Floats) -> float:
    precision, recall, bars = precision_recall_curve(targets, odds)
    f1 = (precision * recall / np.maximum(1e-9, precision + recall))[:-1]
    # The very peak is noise, so take the middle of the bars that come near it.
    return float(np.median(bars[f1 > 0.98 * f1.max()]))


def fit(task: str, examples: Sequence[Example]) -> Bundle:
    claim_rows, pair_rows = [], []
    for each in examples:
        parts, sentences = each.parts, arguments.split(each.post.body or "")
        for index, sentence in enumerate(sentences):
            is_claim = any(overlap(sentence.span, claim) for claim in each.post.claims or ())
            claim_rows.append((arguments.claim_features(sentences, index), is_claim, each.thread))
        for claim, other in arguments.candidates(parts):
            supports = each.supports(parts[claim].span, parts[other].span)
            pair_rows.append((arguments.pair_features(parts, claim, other), supports, each.thread))
    claim_weights, are_claims, claim_odds = _fit(claim_rows, "claim:always", 0.1)
    pair_weights, are_pairs, pair_odds = _fit(pair_rows, "pair:always", 0.15)
    # A sentence that is taken for a claim can support none, so no more are taken than were marked.
    min_claim, min_pair = float(np.quantile(claim_odds, 1 - np.mean(are_claims))), _best_bar(are_pairs, pair_odds)
    weights = claim_weights | pair_weights
    table = np.array([0, *weights.values()])
    terms = tuple(range(1, len(table), 1 + len(table) // 20))
    fingerprint = hashlib.sha256(msgspec.json.encode(sorted((each.post.body, each.links) for each in examples)))
    manifest = Manifest(
        task=task,
        kind="post",
        labels=LABELS,
        runner="pairs",
        recipe="structure",
        reading=Reading(),
        window=Window(1),
        calibration=Calibration(1, (0, 0)),
        abstention=AbstentionRules(min_words=2),
        pairs=PairRules(min_claim, min_pair),
        probes=(Probe((), terms, (float(table[list(terms)].sum()), 0)),),
        data=TrainingData(fingerprint.hexdigest(), len(examples), 0, ""),
    )
    return Bundle.seal(manifest, {GRAPH: export_sum(table), VOCABULARY: "\n".join(weights).encode()})


def served_links(model: PairsRunner, examples: Sequence[Example], *, with_claims: bool = True) -> list[Links]:
    posts = [each.given(with_claims) for each in examples]
    results = (labels[model.manifest.task] for labels in score([model], posts))
    return [[(pair.claim, pair.sentence) for pair in result.pairs or ()] for result in results]


def figures_of(runs: Sequence[tuple[PairsRunner, Sequence[Example]]]) -> dict[str, float]:
    """Score each model on its examples, with their claims given and then with none."""
    examples = [each for _, scored in runs for each in scored]
    given, detected = (
        measure(examples, [links for run in runs for links in served_links(*run, with_claims=with_claims)])
        for with_claims in (True, False)
    )
    return given | {name.replace("f1", "f1_detecting"): value for name, value in detected.items() if "f1" in name}


def validate(task: str, examples: Sequence[Example], seed: int) -> list[tuple[PairsRunner, list[Example]]]:
    return [(PairsRunner(fit(task, taught)), scored) for taught, scored in splits(examples, seed)]


def train(task: str, examples: Sequence[Example], description: str, seed: int) -> Bundle:
    runs = validate(task, examples, seed)
    justified = np.array([bool(each.links) for _, scored in runs for each in scored])

    def calibrated(*, with_claims: bool) -> tuple[float, float]:
        """Return the scale that makes a post's margin its log-odds, and the accuracy of its label."""
        posts = [(model, [each.given(with_claims) for each in scored]) for model, scored in runs]
        margins = np.array(
            [post_margin(p, model.rules.min_pair) for model, some in posts for p in model.score_pairs(some)]
        )
        # With no intercept, a post's score passes one half exactly when it has a pair.
        line = LogisticRegression(fit_intercept=False).fit(
            np.r_[margins, -margins][:, None], np.r_[justified, ~justified]
        )
        return max(0.01, float(line.coef_[0, 0])), float(np.mean((margins > 0) == justified))

    (scale, accuracy), (detecting_scale, _) = calibrated(with_claims=True), calibrated(with_claims=False)
    bundle = fit(task, examples)
    manifest = replace(
        stamped(bundle),
        calibration=Calibration(scale, (0, 0)),
        pairs=bundle.manifest.pairs and replace(bundle.manifest.pairs, detecting_scale=detecting_scale / scale),
        scores=figures_of(runs) | {"post_accuracy": round(accuracy, 4)},
        data=replace(bundle.manifest.data, description=description),
    )
    seen = seen_file([text_key(each.post) for each in examples])
    return Bundle.seal(manifest, {**bundle.files, SEEN: seen, CARD: write_pairs_card(manifest).encode()})
