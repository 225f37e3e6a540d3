"""`subtone models import`: makes a cascade of a Hugging Face sequence classifier, and stores it as `train` would."""

import re
from collections.abc import Collection, Mapping, Sequence

from msgspec.structs import replace

from subtone_schemas.errors import SubtoneError
from subtone_schemas.events import Event
from subtone_schemas.manifest import Manifest, Reading, TrainingData
from subtone_schemas.settings import Settings
from subtone_schemas.tasks import TaskSettings
from subtone_training.data.listing import first_few
from subtone_training.data.sampling import sample
from subtone_training.data.sources import read_with_fields
from subtone_training.data.spellings import label_key
from subtone_training.data.tagged_dataset import TaggedDataset
from subtone_training.recipes.cascade.handoff import NEVER_SURE
from subtone_training.recipes.cascade.sequence_classifier import (
    ExportedClassifier,
    SequenceClassifier,
    export_classifier,
    load_classifier,
)
from subtone_training.recipes.cascade.thresholds import usual_thresholds
from subtone_training.release.bundling.cascade import (
    RUNNER,
    abstention_rules,
    are_all_english,
    bundle_cascade,
    events_per_second,
)
from subtone_training.release.task import Task
from subtone_training.release.train import TrainResult, release
from subtone_training.release.trainers.base import TrainedModel
from subtone_training.release.trainers.cascade.examples import MOST_LABELS
from subtone_training.release.trainers.cascade.training import FEWEST_FOR_A_HANDOFF, teach_on_unlabeled
from subtone_training.release.trainers.registry import open_trainer
from subtone_workers.core.bundle import Bundle
from subtone_workers.core.text.plain import plain_texts
from subtone_workers.runtime.models.serving import ModelLoader

RECIPE = "imported"
_PLACEHOLDER = re.compile(r"LABEL_\d+")


def import_model(
    name: str,
    task_name: str,
    settings: Settings,
    new_names: Mapping[str, str],
    *,
    promote: bool = True,
    force: bool = False,
    flags: Collection[str] = (),
) -> TrainResult:
    """`name` is a model on the hub, perhaps with `@revision`, or a folder. `new_names` renames some of its labels."""
    task = open_trainer(task_name, settings).task
    unlabeled = _read_unlabeled(task)
    classifier = load_classifier(name)
    labels = _renamed(classifier.labels, new_names)
    bundle = _make_bundle(task, classifier, labels, unlabeled)
    # Settings that do not suit it, such as a threshold for a label that it lacks, must not stop the workers.
    ModelLoader(settings).open(bundle)
    objections = _objections(bundle.manifest, task.live.manifest)
    model = TrainedModel(bundle, objections=objections, notes=_notes(bundle.manifest))
    source = f"its authors' data, and imported from {classifier.pretrained.rules.name}"
    return release(task, model, source, promote=promote, force=force, flags=flags)


def _read_unlabeled(task: Task) -> list[Event]:
    records = read_with_fields(task.options.unlabeled, task.kind, [])
    events = sample((event for event, _ in records if event.id not in task.erased_ids), task.options.unlabeled_limit)
    if task.options.unlabeled and not events:
        raise SubtoneError("there is no unlabeled text to teach a student on")
    return events


def _renamed(labels: Sequence[str], new_names: Mapping[str, str]) -> tuple[str, ...]:
    if len(labels) > MOST_LABELS:
        raise SubtoneError(f"the model has {len(labels):,} labels, and a task may have {MOST_LABELS:,}")
    for old_name in new_names:
        if old_name not in labels:
            raise SubtoneError(f"the model has no label {old_name!r} to rename; its labels are {first_few(labels)}")
    renamed = tuple(new_names.get(label, label) for label in labels)
    seen_keys = set()
    for label in renamed:
        key = label_key(label.strip())
        if not key or key in seen_keys:
            raise SubtoneError(f"each label needs a name of its own, and {label!r} is not one; use --rename")
        seen_keys.add(key)
    return renamed


def _make_bundle(
    task: Task, classifier: SequenceClassifier, labels: tuple[str, ...], unlabeled: Sequence[Event]
) -> Bundle:
    options = task.options
    reading = Reading(fields=options.fields)
    texts = plain_texts(unlabeled, reading)
    exported = export_classifier(classifier, texts)
    thresholds = usual_thresholds(labels, classifier.is_multi_label)
    files = exported.teacher.files
    figures = {
        "int8_agreement": round(exported.parity.agreement, 4),
        "int8_score_gap": round(exported.parity.score_gap, 4),
    }
    min_certainty = NEVER_SURE
    if texts:
        student = teach_on_unlabeled(exported.teacher, [], texts, thresholds, options)
        files |= student.files
        min_certainty = student.handoff.min_certainty
        figures["encoder_share"] = round(student.handoff.teacher_share, 4)

    english_only = options.english_only
    if english_only is None:
        # A config does not say which languages a model reads, so only the user's texts can.
        english_only = are_all_english(unlabeled, reading)
    no_examples = TaggedDataset.of([], labels, classifier.is_multi_label, reading)
    manifest = Manifest(
        task=task.name,
        kind=task.kind.name,
        labels=labels,
        runner=RUNNER,
        recipe=RECIPE,
        reading=reading,
        abstention=abstention_rules(thresholds, english_only),
        encoder=classifier.pretrained.rules,
        min_certainty=min_certainty,
        data=TrainingData(no_examples.fingerprint(), 0, len(unlabeled), _credit(classifier, exported, options)),
    )
    if unlabeled:
        figures["events_per_second"] = events_per_second(manifest, files, unlabeled)
    teacher = f"the imported classifier {classifier.pretrained.rules.name}"
    return bundle_cascade(replace(manifest, scores=figures), files, seen_keys=(), teacher=teacher)


def _credit(classifier: SequenceClassifier, exported: ExportedClassifier, options: TaskSettings) -> str:
    """The card's words on where the model comes from."""
    credit = (
        f"The classifier `{classifier.pretrained.rules.name}` is the work of its authors, and has its own license, "
        "which may also bind a student that it taught. Its own model card gives that license and its training data. "
        "Subtone has not calibrated its scores. The `int8` figures compare its export with PyTorch, "
        f"on {exported.parity.text_count} texts."
    )
    if "description" in options.model_fields_set:
        return f"{options.description.strip()}\n\n{credit}"
    return credit


def _objections(new: Manifest, live: Manifest | None) -> list[str]:
    """Readers of the task's results compare labels exactly, so another spelling is another label."""
    if not live:
        return []
    if new.is_multi_label != live.is_multi_label:
        return ["Only one of it and the live model gives a text several labels. Import it under another --task"]
    if set(new.labels) != set(live.labels):
        return [
            f"It has other labels than the live model ({first_few(new.labels)}, in place of {first_few(live.labels)}). "
            "Match them with --rename, or import it under another --task"
        ]
    return []


def _notes(manifest: Manifest) -> list[str]:
    notes = [f"Its labels are {first_few(manifest.labels)}"]
    placeholders = list(filter(_PLACEHOLDER.fullmatch, manifest.labels))
    if placeholders:
        notes.append(f"Some are placeholders. To name them, import it with --rename {placeholders[0]}=NAME")
    if not manifest.data.unlabeled:
        notes.append("The transformer answers every text. With --unlabeled FILE, it teaches a faster student")
    elif manifest.min_certainty == NEVER_SURE:
        notes.append(
            "Every text goes to the transformer, as the student is not shown to keep its quality. "
            f"That takes more unlabeled texts, and at least {2 * FEWEST_FOR_A_HANDOFF} different ones"
        )
    else:
        notes.append(f"{manifest.scores['encoder_share']:.1%} of texts like these go to the transformer")
    notes.append(f"It has its own license. To score it on your labels: subtone evaluate FILE --task {manifest.task}")
    return notes
