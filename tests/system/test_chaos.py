"""A short run with every role, and proof that each of the run's checks can fail."""

import copy
import json
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest

from benchmarks.chaos.checks import Checks, Letter, Output
from benchmarks.chaos.faults import duplicate_limit, schedule
from benchmarks.chaos.run import Options, run
from benchmarks.chaos.script import KINDS, NEVER, SHIFT_DAYS, TASKS, Action, Script, bad_value, own_fields, own_version

SCRIPT = Script(2000, seed=1)
SHORT_RUN = Options(events=20_000, faults=5, partitions=3)


@pytest.mark.xdist_group("opensearch")
def test_every_role_and_the_broker_are_struck_and_every_promise_holds(kafka, opensearch, bare_rig):
    outcome = run(kafka, opensearch, bare_rig, SHORT_RUN)
    assert outcome.violations.found() == {}
    assert outcome.dead_letters and outcome.documents


def test_the_full_run_gives_every_role_and_server_each_of_its_faults_ten_times():
    counts = Counter(fault for faults in schedule(Options.faults) for fault in faults)
    assert list(counts.values()) == [10] * 20


def test_the_duplicate_limit_is_above_the_short_runs_events_and_far_below_the_full_runs():
    assert duplicate_limit(schedule(SHORT_RUN.faults)) > SHORT_RUN.events
    assert duplicate_limit(schedule(Options.faults)) < Options.events / 8


def numbers(mask):
    return np.flatnonzero(mask).tolist()


def result(number):
    return {"label": "a", "scores": {"a": number / SCRIPT.events}, "abstained": None, "model": "v1"}


def place(number):
    return {"partition": 0, "offset": number}


def output(number):
    if SCRIPT.actions[number] == Action.TOMBSTONE:
        return Output(SCRIPT.id(number).encode(), None)
    event = SCRIPT.event(number) | {"labels": {TASKS[SCRIPT.kind(number)]: result(number)}, "source": place(number)}
    return Output(SCRIPT.key(number).encode(), json.dumps(event).encode())


def label_row(number):
    return {"id": SCRIPT.id(number), "task": TASKS[SCRIPT.kind(number)], **result(number), **place(number)}


def document(record, number):
    ours = {"subtone": {TASKS["article"]: result(number) | {"version": place(number)}}} if number is not None else {}
    return {"_id": SCRIPT.id(record), "_version": own_version(record), "_source": own_fields(record) | ours}


def flawless():
    """What a pipeline without faults would leave."""
    left = SimpleNamespace(outputs={}, events={}, labels={})
    for kind in KINDS:
        sent = numbers(SCRIPT.are(Action.NEW, Action.EDIT, Action.TOMBSTONE) & SCRIPT.are_of(kind))
        latest = SCRIPT.latest[SCRIPT.is_kept & SCRIPT.are_of(kind)].tolist()
        left.outputs[kind] = [output(number) for number in sent + sent[:5]]
        left.events[kind] = [SCRIPT.event(number) for number in latest]
        left.labels[kind] = [label_row(number) for number in latest]
    left.letters = [Letter(bad_value(number), "worker") for number in numbers(SCRIPT.are(Action.BAD))]
    left.letters += [Letter(bad_value(number), "archive") for number in numbers(SCRIPT.are(Action.BAD_FEEDBACK))]
    has_feedback = SCRIPT.is_kept & (SCRIPT.latest_feedback != NEVER)
    left.feedback = [SCRIPT.feedback(number) for number in SCRIPT.latest_feedback[has_feedback].tolist()]
    left.titles = [event["title"] for event in left.events["article"]]
    left.alerts = [{"id": outlet, "outlet": outlet, "direction": "up", "after": 0.5} for outlet in SHIFT_DAYS]
    left.replayed_alerts = copy.deepcopy(left.alerts * 2)
    left.documents = {}
    for record in SCRIPT.articles(range(SCRIPT.events)):
        left.documents[record] = document(record, int(SCRIPT.latest[record]) if SCRIPT.is_kept[record] else None)
    return left


def violations(left):
    checks = Checks(SCRIPT)
    for kind in KINDS:
        checks.labeled(kind, left.outputs[kind])
        checks.archived_events(kind, left.events[kind])
        checks.archived_labels(kind, left.labels[kind])
    checks.duplicates_within(20)
    checks.set_aside(left.letters)
    checks.archived_feedback(left.feedback)
    checks.archived_titles([left.titles])
    checks.alerts(left.alerts, left.replayed_alerts)
    checks.documents(left.documents.values())
    return checks.violations.found()


FIRST_ARTICLES = SCRIPT.are(Action.NEW) & SCRIPT.is_article
EDITED = numbers(FIRST_ARTICLES & SCRIPT.is_kept & (SCRIPT.latest != SCRIPT.records))[0]
ERASED = numbers(FIRST_ARTICLES & ~SCRIPT.is_kept)[0]
OTHER_SCORE = Output(output(EDITED).key, output(EDITED).value.replace(b'"scores": {', b'"scores": {"b": 1, '))


def move_to_end(items, item):
    items[:] = [*(other for other in items if other != item), item]


def remove_all(items, item):
    items[:] = [other for other in items if other != item]


def put_back_first_version(rows, row):
    rows[:] = [row if other["id"] == row["id"] else other for other in rows]


FLAWS = {
    "a label is lost": ("lost", lambda left: remove_all(left.outputs["article"], output(EDITED))),
    "a tombstone is lost": ("lost", lambda left: left.outputs["article"].remove(output(SCRIPT.tombstones[ERASED]))),
    "a letter is lost": ("lost", lambda left: left.letters.pop()),
    "a topic is read again": (
        "duplicates_over_limit",
        lambda left: left.outputs["article"].extend(left.outputs["article"]),
    ),
    "a duplicate differs": ("duplicates_that_differ", lambda left: left.outputs["article"].append(OTHER_SCORE)),
    "an edit overtakes": ("out_of_order", lambda left: move_to_end(left.outputs["article"], output(EDITED))),
    "a good record is a letter": ("good_records_set_aside", lambda left: left.letters.append(Letter(b"{}", "index"))),
    "an event is not archived": ("missing_from_archive", lambda left: left.events["question"].pop()),
    "a label is not archived": ("missing_from_archive", lambda left: left.labels["question"].pop()),
    "feedback is not archived": ("missing_from_archive", lambda left: left.feedback.pop()),
    "an old text wins": (
        "wrong_in_archive",
        lambda left: put_back_first_version(left.events["article"], SCRIPT.event(EDITED)),
    ),
    "an old label wins": (
        "wrong_in_archive",
        lambda left: put_back_first_version(left.labels["article"], label_row(EDITED)),
    ),
    "a row comes twice": ("wrong_in_archive", lambda left: left.events["article"].append(left.events["article"][0])),
    "erased feedback stays": ("wrong_in_archive", lambda left: left.feedback.append(SCRIPT.feedback(ERASED))),
    "erased text stays": ("erased_texts_in_archive", lambda left: left.titles.append(SCRIPT.title(ERASED))),
    "an alert differs": ("alerts_that_differ", lambda left: left.alerts[0].update(after=0.6)),
    "nobody alerts": ("shifts_without_alert", lambda left: vars(left).update(alerts=[], replayed_alerts=[])),
    "a document has no label": ("wrong_documents", lambda left: left.documents[EDITED]["_source"].pop("subtone")),
    "a document's label is old": (
        "wrong_documents",
        lambda left: left.documents[EDITED].update(document(EDITED, EDITED)),
    ),
    "an erased label stays": ("wrong_documents", lambda left: left.documents[ERASED].update(document(ERASED, ERASED))),
    "a document loses a field": ("wrong_documents", lambda left: left.documents[EDITED]["_source"].pop("views")),
    "a version is taken": ("wrong_documents", lambda left: left.documents[EDITED].update(_version=99)),
}


def test_a_flawless_run_passes():
    assert violations(flawless()) == {}


@pytest.mark.parametrize("flaw", FLAWS)
def test_a_flaw_is_found_by_its_own_check(flaw):
    check, spoil = FLAWS[flaw]
    left = flawless()
    spoil(left)
    assert list(violations(left)) == [check]
