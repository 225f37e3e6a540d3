"""Bundles a teacher, a student or both, with their thresholds and their card."""

import time
from collections.abc import Collection, Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from subtone_schemas.events import Event
from subtone_schemas.manifest import AbstentionRules, Manifest, Reading
from subtone_training.data.listing import first_few
from subtone_training.evaluation.metrics import Figures
from subtone_training.evaluation.seen_texts import seen_file
from subtone_training.evaluation.tagging import quality_name
from subtone_training.release.bundling.versions import with_new_version
from subtone_workers.core.bundle import CARD, SEEN, Bundle
from subtone_workers.core.labeling import score
from subtone_workers.core.runners.cascade.decisions import Thresholds
from subtone_workers.core.runners.cascade.runner import CascadeRunner
from subtone_workers.core.text.batch import Batch

RUNNER = "cascade"
_MOST_FOREIGN_SHARE = 0.05
_STRAY_FOREIGN_SHARE = 0.005
"""Names and slang make a few English texts look foreign."""
_EVENTS_TO_JUDGE_BY = 2000
_EVENTS_TO_TIME = 500
_LABELS_IN_A_CARD = 50


def are_english(events: Sequence[Event], reading: Reading) -> bool:
    """Whether an English model suits them best."""
    return _foreign_share(events, reading) < _MOST_FOREIGN_SHARE


def are_all_english(events: Sequence[Event], reading: Reading) -> bool:
    """Whether a model that learns from them may refuse other languages. With no events, nothing says so."""
    return bool(events) and _foreign_share(events, reading) < _STRAY_FOREIGN_SHARE


def _foreign_share(events: Sequence[Event], reading: Reading) -> float:
    sample = events[:: 1 + len(events) // _EVENTS_TO_JUDGE_BY]
    return float(np.mean(Batch(sample, reading).words_and_foreignness.is_foreign))


def abstention_rules(thresholds: Thresholds, english_only: bool, min_evidence: float | None = None) -> AbstentionRules:
    return AbstentionRules(
        min_confidence=thresholds.best_label,
        min_further_label=thresholds.further_labels,
        # One word or one emoji can be a whole ticket.
        min_words=0,
        english_only=english_only,
        min_evidence=min_evidence,
    )


def bundle_cascade(manifest: Manifest, files: Mapping[str, bytes], seen_keys: Collection[int], teacher: str) -> Bundle:
    """Give the files a new version and a card. `teacher` says in words what that is made of."""
    manifest = with_new_version(replace(manifest, runner=RUNNER))
    card = _card(manifest, teacher).encode()
    return Bundle.seal(manifest, {**files, SEEN: seen_file(list(seen_keys)), CARD: card})


def events_per_second(manifest: Manifest, files: Mapping[str, bytes], events: Sequence[Event]) -> float:
    """Time a model at the default effort, on one core and without Kafka."""
    runner = CascadeRunner(Bundle(manifest, files))
    sample = events[:: 1 + len(events) // _EVENTS_TO_TIME]
    score([runner], sample[:1])
    started_at = time.thread_time()
    score([runner], sample)
    return float(f"{len(sample) / max(1e-6, time.thread_time() - started_at):.2g}")


def _card(manifest: Manifest, teacher: str) -> str:
    labels = first_few([f"`{label}`" for label in manifest.labels], _LABELS_IN_A_CARD)
    how_many = "any" if manifest.is_multi_label else "one"
    source = ""
    if manifest.encoder and manifest.encoder.revision:
        source = f" The transformer is revision `{manifest.encoder.revision}`, and comes under its own license."
    return f"""# {manifest.task}

Labels each {manifest.kind} as {how_many} of: {labels}.

Version `{manifest.version}`, recipe `{manifest.recipe}`. Its teacher is {teacher}.{source}

## Data, terms and meaning

{_data_section(manifest)}

## Scores

{_scores_section(manifest.scores, manifest.is_multi_label)}

## Abstentions

`uncertain` below a score of {manifest.abstention.min_confidence:.2f}, unless the settings give another threshold.
{"`not_english` for a text in another language." if manifest.abstention.english_only else ""}
"""


def _data_section(manifest: Manifest) -> str:
    data = manifest.data
    description = data.description.strip()
    caveat = "It says nothing of whether a text is true or fair."
    if data.labeled:
        meaning = "A score is the chance that the training data's source would have given that label."
        return f"{data.labeled:,} labeled and {data.unlabeled:,} unlabeled texts. {description}\n\n{meaning} {caveat}"
    sources = "It was given no labeled texts."
    if data.unlabeled:
        sources += f" Its student learned from {data.unlabeled:,} unlabeled ones."
    meaning = "A score ranks the labels, and has not been calibrated on examples."
    return f"{sources} {description}\n\n{meaning} {caveat}"


def _scores_section(figures: Figures, is_multi_label: bool) -> str:
    paragraphs = []
    if quality_name(is_multi_label) in figures:
        paragraphs.append(
            f"Measured on {figures['examples']:,.0f} examples that were held out of training with their near-copies.\n"
            "The same examples chose the teacher and the thresholds, which flatters the figures a little."
        )
    else:
        paragraphs.append("Its quality has not been measured. `subtone evaluate` scores it on a labeled file.")
    rows = [f"| {figure} | {_figure_text(value)} |" for figure, value in figures.items() if figure != "examples"]
    if rows:
        paragraphs.append("\n".join(["| Figure | Value |", "|---|---|", *rows]))
    return "\n\n".join(paragraphs)


def _figure_text(value: float) -> str:
    """Four decimals at most, and never an exponent."""
    return f"{value:,.4f}".rstrip("0").removesuffix(".")
