"""Which label a document ends with."""

import json

import msgspec
from hypothesis import given
from hypothesis import strategies as st

from subtone_schemas.position import Position
from subtone_workers.core.records.order import Version, after_erasures, in_order
from subtone_workers.roles.index.jobs import Job
from subtone_workers.roles.index.merge import merge
from subtone_workers.roles.index.updates import Label, Update

MINE = b'{"headline":"Mine"}'
HOUR = 3_600_000


def positions(topic_ids):
    return st.builds(
        Position,
        timestamp=st.sampled_from([0, 5, HOUR, 3 * HOUR, 2**62]),
        partition=st.integers(-1, 1),
        offset=st.integers(0, 3),
        labeled_at=st.sampled_from(["1", "2"]),
        topic_id=st.sampled_from(topic_ids),
    )


def histories(topic_ids):
    """Labels at distinct places, as they were made and as they arrive."""
    made = st.lists(positions(topic_ids), min_size=1, max_size=7, unique_by=lambda position: position[1:])
    return made.flatmap(lambda made: st.tuples(st.just(made), st.permutations(made)))


def label_at(position):
    return Update("a", position, {"tone": Label(str(position))})


def one_by_one(updates, source=MINE):
    for update in updates:
        source = merge(source, "subtone", [update]).source or source
    return source


def label_in(source):
    return json.loads(source).get("subtone", {}).get("tone", {}).get("label")


def versions_at(places):
    return [Version(position, str(position)) for position in places]


@given(st.one_of(histories([""]), histories(["old", "new"])))
def test_labels_in_any_order_batching_or_repetition_give_the_same_document(history):
    made, arriving = history
    document = one_by_one(map(label_at, arriving))
    assert document == merge(MINE, "subtone", [label_at(position) for position in made]).source
    assert document == one_by_one(map(label_at, made), document)
    assert label_in(document) == in_order(versions_at(made))[-1].content


@given(histories(["", "new"]))
def test_the_latest_label_wins_among_inputs_with_and_without_a_topic_id(history):
    made, arriving = history
    assert label_in(one_by_one(map(label_at, arriving))) == in_order(versions_at(made))[-1].content


@given(histories(["old", "new"]), positions(["old", "new"]))
def test_an_erasure_leaves_the_latest_survivor_or_nothing(history, erasure):
    made, arriving = history
    document = one_by_one([*map(label_at, arriving), Update.erasing("a", erasure)])
    if kept := after_erasures(versions_at(made), [erasure]):
        assert label_in(document) == kept[-1].content
    else:
        assert document == MINE


def test_of_two_labels_at_one_position_the_last_wins_and_a_recheck_of_the_first_does_not():
    position = Position(5, 0, 1)
    first, second = (Update("a", position, {"tone": Label(name)}) for name in ("first", "second"))
    recheck = msgspec.structs.replace(first, recheck="any_document")
    assert label_in(one_by_one([first, second, recheck])) == "second"


def test_a_document_and_a_job_in_the_first_stored_form_are_read():
    version = {"timestamp": 5, "partition": 0, "offset": 3, "labeled_at": "1"}
    tasks = {"tone": {"label": "kept", "scores": None, "abstained": None, "model": "v1", "version": version}}
    source = json.dumps({"subtone": tasks}).encode()
    assert label_in(one_by_one([label_at(Position(3 * HOUR, 0, 2))], source)) == "kept"
    record = {"topic": "t", "partition": 0, "offset": 0, "timestamp": 0, "key": b"a", "value": b"{}"}
    stored = {"update": {"id": "a", "precedence": [5, 0, 3, "1"], "tasks": tasks}, "record": record, "since": 1.0}
    job = msgspec.msgpack.decode(msgspec.msgpack.encode(stored), type=Job)
    assert json.loads(one_by_one([job.update], b"{}")) == json.loads(source)
