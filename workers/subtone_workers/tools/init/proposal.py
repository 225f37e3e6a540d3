"""Picks the text, id, time and group among a sample's fields. Values tell what is possible, and names what is best."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from subtone_schemas.errors import SubtoneError
from subtone_workers.tools.init.fields import Field


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_GOLD_NAMES = _words("label labels")
_TITLE_WORDS = _words("title subject headline summary heading")
_BODY_WORDS = _words("body text description content message comment review question selftext")
_ANSWER_WORDS = _words("answer answers reply replies response resolution solution note notes")
"""Such a text is written later, so a model that learned from it would not find it in a new event."""
_PERSON_WORDS = _words("user author customer requester submitter assignee agent owner sender reporter email address")
_ID_WORDS = _words("id uuid guid key number no ref")
_OTHER_RECORD_WORDS = _PERSON_WORDS | _words("parent account org organization group product order session trace thread")
_FIRST_TIME_WORDS = _words("created creation published opened posted submitted sent received")
_TIME_WORDS = _FIRST_TIME_WORDS | _words("time timestamp ts date at epoch")
_LATER_TIME_WORDS = _words("updated modified edited due closed resolved solved expires deleted last birth")
_GROUP_WORDS = _words(
    "product outlet source channel category team queue site brand forum subreddit tenant region app project department"
)
_STATE_WORDS = _words("status state priority version type")

_NEARLY_ALL = 0.9
_HALF = 0.5
_FEWEST_WORDS = 3
_LONGEST_TITLE = 150
_LONGEST_ID = 100
_LONGEST_GROUP = 60
_FEWEST_TO_SEE_UNIQUENESS = 10


@dataclass(frozen=True)
class Proposal:
    """Paths. Each list but `text` has the best first, and may be empty."""

    text: list[str]
    other_texts: list[str]
    ids: list[str]
    times: list[str]
    groups: list[str]


def propose(fields: Sequence[Field], kind: str) -> Proposal:
    fields = [field for field in fields if field.path.lower() not in _GOLD_NAMES]
    times = sorted(filter(_is_time, fields), key=_time_rank)
    texts = [field for field in _without(fields, times) if _is_text(field)]
    if not texts:
        raise SubtoneError(f"no field of the sample holds text of {_FEWEST_WORDS} words or more")
    chosen_texts = _title_and_body(texts)

    rest = [field for field in _without(fields, [*times, *texts]) if not field.is_list]
    ids = [field for field in rest if _is_id(field, kind, is_first=field is fields[0])]
    ids.sort(key=lambda field: (not _is_own_id(field, kind), field.depth))
    groups = sorted(filter(_is_group, _without(rest, ids)), key=_group_rank)
    other_texts = _without(texts, chosen_texts)
    return Proposal(_paths(chosen_texts), _paths(other_texts), _paths(ids), _paths(times), _paths(groups))


def _paths(fields: Sequence[Field]) -> list[str]:
    return [field.path for field in fields]


def _without(fields: Sequence[Field], taken: Collection[Field]) -> list[Field]:
    taken_paths = {field.path for field in taken}
    return [field for field in fields if field.path not in taken_paths]


def _is_time(field: Field) -> bool:
    if field.is_list or field.coverage < _HALF or field.date_share < _NEARLY_ALL:
        return False
    # A long id or a telephone number reads as an epoch time too.
    return not field.is_numeric or field.is_named(_TIME_WORDS)


def _time_rank(field: Field) -> tuple[bool, bool, bool, int]:
    is_later = field.is_named(_LATER_TIME_WORDS)
    return field.is_named(_PERSON_WORDS), is_later, not field.is_named(_FIRST_TIME_WORDS), field.depth


def _is_text(field: Field) -> bool:
    last_word = field.name_words[-1:]
    if not field.is_numeric and not (_TITLE_WORDS | _BODY_WORDS).isdisjoint(last_word):
        return True
    is_varied = field.distinct_share > _HALF or field.mean_length > _LONGEST_GROUP
    return is_varied and field.mean_words >= _FEWEST_WORDS


def _title_and_body(texts: Sequence[Field]) -> list[Field]:
    body = max(texts, key=_body_rank)
    titles = [field for field in _without(texts, [body]) if _may_be_title(field, body)]
    if not titles:
        return [body]
    title = min(titles, key=lambda field: (not field.is_named(_TITLE_WORDS), field.depth))
    return [title, body]


def _body_rank(field: Field) -> tuple[bool, bool, float]:
    is_authors_own = not field.is_named(_ANSWER_WORDS) and not field.is_named(_TITLE_WORDS)
    is_named_body = field.is_named(_BODY_WORDS) and not field.is_list and field.mean_words >= _FEWEST_WORDS
    return is_authors_own, is_named_body and field.coverage >= _HALF, field.mean_length * field.coverage


def _may_be_title(field: Field, body: Field) -> bool:
    if field.is_list or field.is_named(_ANSWER_WORDS):
        return False
    # `product.title` is the title of something else.
    if field.is_named(_OTHER_RECORD_WORDS):
        return False
    if field.is_named(_TITLE_WORDS):
        return True
    is_short = field.mean_length < min(_LONGEST_TITLE, body.mean_length)
    return is_short and field.coverage >= _NEARLY_ALL and field.depth <= body.depth and not field.is_named(_BODY_WORDS)


def _is_own_id(field: Field, kind: str) -> bool:
    """Tell `id` and `ticket_id` of a ticket from any other name."""
    return "".join(field.name_words) in ("id", f"{kind.lower().replace('_', '')}id")


def _is_id(field: Field, kind: str, *, is_first: bool) -> bool:
    """An event replaces an earlier one with its id, so it is better to propose none than another record's."""
    if field.coverage < _NEARLY_ALL or field.mean_length > _LONGEST_ID:
        return False
    if _is_own_id(field, kind):
        # The sample may hold edits.
        return field.distinct_count > 1 or len(field.values) == 1
    if field.distinct_share < 1 or field.is_named(_OTHER_RECORD_WORDS):
        return False
    if not _ID_WORDS.isdisjoint(field.name_words[-1:]):
        return True
    return is_first and field.mean_words < _FEWEST_WORDS and len(field.values) >= _FEWEST_TO_SEE_UNIQUENESS


def _is_group(field: Field) -> bool:
    if field.coverage < _HALF or field.mean_length > _LONGEST_GROUP:
        return False
    if field.is_named(_GROUP_WORDS) and len(field.values) < _FEWEST_TO_SEE_UNIQUENESS:
        return True
    # A comment's `ticket_id` repeats, but would make ever more groups of a few events each.
    is_reference = field.is_numeric or not _ID_WORDS.isdisjoint(field.name_words[-1:])
    if is_reference and not field.is_named(_GROUP_WORDS):
        return False
    return field.distinct_count > 1 and field.distinct_share <= _HALF


def _group_rank(field: Field) -> tuple[bool, bool, bool, bool, int]:
    is_unnamed = not field.is_named(_GROUP_WORDS)
    return field.is_named(_PERSON_WORDS), is_unnamed, field.is_named(_STATE_WORDS), field.is_numeric, field.depth
