"""Writes and reads a bundle's model card."""

from subtone_schemas.manifest import Manifest
from subtone_schemas.tasks import TaskSettings
from subtone_workers.core.bundle import CARD, Bundle

_CORRECTIONS_HEADING = "\n## Corrections\n"


def card_of(bundle: Bundle) -> str:
    return bundle.files.get(CARD, b"").decode()


def teacher_in(card: str) -> str:
    """Return the teacher that a distilled model's card names. Its manifest does not."""
    after_opening = card.partition("teacher `")[2]
    return after_opening.partition("`")[0]


def write_classifier_card(manifest: Manifest, settings: TaskSettings) -> str:
    scores = manifest.scores
    labels = ", ".join(f"`{label}`" for label in manifest.labels)
    teacher = ""
    if manifest.recipe == "distill":
        teacher = f", teacher `{settings.teacher}`"
    return f"""# {manifest.task}

Labels each {manifest.kind} as one of: {labels}.
Version `{manifest.version}`, recipe `{manifest.recipe}`{teacher}.

## Data, terms and meaning

{manifest.data.labeled:,} labeled and {manifest.data.unlabeled:,} unlabeled texts.

{settings.description.strip()}

A score is the chance that the training data's source would have given that label. It says nothing of whether a text
is true or fair.

## Scores

Measured through the ONNX export on {scores["examples"]:,.0f} examples that were held out of training, by whole outlets
where each label has several. With only a few outlets, each fold is first centered between its labels, which flatters
accuracy. Intervals are 95% bootstrap intervals over examples.

| | This model | TF-IDF regression |
|---|---|---|
| AUC | {_with_interval(scores, "auc")} | {scores["baseline_auc"]:.3f} |
| Accuracy | {_with_interval(scores, "accuracy")} | {scores["baseline_accuracy"]:.3f} |
| Macro-F1 | {scores["macro_f1"]:.3f} | {scores["baseline_macro_f1"]:.3f} |
| Expected calibration error | {scores["calibration_error"]:.3f} | |
| Share that is not `uncertain` | {scores["coverage"]:.3f} | |
| Accuracy on that share | {scores["accuracy_when_answered"]:.3f} | |

## Abstentions

{_abstentions(manifest)}.
"""


def _abstentions(manifest: Manifest) -> str:
    rules = manifest.abstention
    reasons = [f"`uncertain` below a score of {rules.min_confidence:.2f}", f"`too_short` under {rules.min_words} words"]
    if rules.english_only:
        reasons.append("`not_english`")
    if rules.min_topic is not None:
        reasons.append("`off_topic`")
    return "; ".join(reasons)


def with_new_rules(card: str, old: Manifest, new: Manifest) -> str:
    card = card.replace(_abstentions(old), _abstentions(new))
    return card.replace(old.version, new.version)


def write_adjusted_card(base_card: str, manifest: Manifest, feedback_count: int) -> str:
    unadjusted_card = base_card.partition(_CORRECTIONS_HEADING)[0]
    return f"""{unadjusted_card}{_CORRECTIONS_HEADING}
Version `{manifest.version}` is the model above, adjusted by the feedback on {feedback_count:,} texts.
The scores above are from before the adjustment. `subtone models history` gives its gain.
"""


def write_pairs_card(manifest: Manifest) -> str:
    scores = manifest.scores
    return f"""# {manifest.task}

Finds the sentences of a post that argue for each of its claims.
Version `{manifest.version}`, recipe `{manifest.recipe}`.

## Data, terms and meaning

{manifest.data.labeled:,} posts. {manifest.data.description.strip()}

A pair says that a sentence is offered as a reason, not that the reason is good or true.

## Scores

Cross-validated by thread, through the ONNX export. Intervals are 95% bootstrap intervals over threads.

| | |
|---|---|
| Precision and recall, with claims given | {scores["precision"]:.3f}, {scores["recall"]:.3f} |
| F1, with claims given | {_with_interval(scores, "f1")} |
| F1, detecting the claims | {_with_interval(scores, "f1_detecting")} |
| Accuracy of a post's label, with claims given | {scores["post_accuracy"]:.3f} |
"""


def _with_interval(scores: dict[str, float], name: str) -> str:
    return f"{scores[name]:.3f} ({scores[f'{name}_low']:.3f} to {scores[f'{name}_high']:.3f})"
