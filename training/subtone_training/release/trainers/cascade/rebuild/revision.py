"""Takes a bundle's teacher out of it, and makes a new version with another student or teacher."""

from collections.abc import Collection, Mapping

from msgspec.structs import replace

from subtone_schemas.errors import SubtoneError
from subtone_schemas.tasks import TaskSettings
from subtone_training.evaluation.metrics import Figures
from subtone_training.evaluation.seen_texts import seen_file, seen_keys
from subtone_training.recipes.cascade.handoff import NEVER_SURE
from subtone_training.recipes.cascade.teacher import Encoder, TeacherParts
from subtone_training.release.bundling.card import card_of
from subtone_training.release.bundling.versions import with_new_version
from subtone_training.release.trainers.cascade.training import CheckedStudent
from subtone_workers.core.bundle import CARD, SEEN, Bundle
from subtone_workers.core.runners.cascade.student import STUDENT_GRAPH, STUDENT_VOCABULARY
from subtone_workers.core.runners.cascade.teacher import ENCODER_GRAPH, ENCODER_TOKENIZER, Teacher, has_teacher

_CARD_SECTION = "\n## Rebuilt\n"
_FIGURES_OF_A_STUDENT = ("encoder_share", "events_per_second", "accuracy_at_fast", "micro_f1_at_fast")


def teacher_of(bundle: Bundle) -> TeacherParts:
    if not has_teacher(bundle):
        raise SubtoneError(f"the live model of {bundle.manifest.task} has no teacher to rebuild from")
    served = Teacher.from_bundle(bundle)
    encoder = None
    if served.transformer and bundle.manifest.encoder:
        rules = bundle.manifest.encoder
        encoder = Encoder(bundle.file(ENCODER_GRAPH), bundle.file(ENCODER_TOKENIZER), rules, served.transformer)
    return TeacherParts(encoder, served.head, served.linear)


def with_teacher(bundle: Bundle, teacher: TeacherParts, learned_keys: Collection[int]) -> Bundle:
    """The old student would still give the old answers, so it goes. The result is a draft, for `as_new_version`."""
    seen = seen_keys(bundle) | set(learned_keys)
    files = {**bundle.files, **teacher.files, SEEN: seen_file(list(seen))}
    files.pop(STUDENT_GRAPH, None)
    files.pop(STUDENT_VOCABULARY, None)
    data = replace(bundle.manifest.data, labeled=len(seen))
    scores = _without_students_figures(bundle.manifest.scores)
    return Bundle(replace(bundle.manifest, min_certainty=NEVER_SURE, data=data, scores=scores), files)


def with_student(bundle: Bundle, student: CheckedStudent, unlabeled_count: int) -> Bundle:
    """The result is a draft, for `as_new_version`."""
    manifest = replace(
        bundle.manifest,
        min_certainty=student.handoff.min_certainty,
        data=replace(bundle.manifest.data, unlabeled=unlabeled_count),
        scores=_without_students_figures(bundle.manifest.scores),
    )
    return with_figures(
        Bundle(manifest, {**bundle.files, **student.files}), encoder_share=student.handoff.teacher_share
    )


def with_figures(bundle: Bundle, **figures: float) -> Bundle:
    rounded_figures = {name: round(value, 4) for name, value in figures.items()}
    return Bundle(replace(bundle.manifest, scores=bundle.manifest.scores | rounded_figures), bundle.files)


def as_new_version(draft: Bundle, options: TaskSettings, note: str) -> Bundle:
    """The card stays, since it may hold the terms of an imported model, and says at its end what has changed."""
    manifest = with_new_version(draft.manifest)
    if options.english_only is not None:
        manifest = replace(manifest, abstention=replace(manifest.abstention, english_only=options.english_only))
    first_card, _, _ = card_of(draft).partition(_CARD_SECTION)
    languages = "abstains on" if manifest.abstention.english_only else "also labels"
    card = (
        f"{first_card.rstrip()}\n{_CARD_SECTION}\nThe text above is of the model that rebuilds began with. This is "
        f"version `{manifest.version}`: {note}. It has learned from {manifest.data.labeled:,} labeled texts, and "
        f"{languages} texts that are not in English.\n"
    )
    return Bundle.seal(manifest, {**draft.files, CARD: card.encode()})


def _without_students_figures(figures: Mapping[str, float]) -> Figures:
    return {name: value for name, value in figures.items() if name not in _FIGURES_OF_A_STUDENT}
