"""Labeled events with made-up scores."""

import itertools
import random
from datetime import UTC, datetime, timedelta

import msgspec
import numpy as np

from subtone_workers.core.runners.cascade.decisions import Thresholds, results_of, scores_of

START = datetime(2020, 1, 1, tzinfo=UTC)


def labeled(name, score, outlet="Post", day=0.0, *, task="tone", model="v1", offset=None, **fields):
    """An article that is `angry` with this score. With a score of None, the model abstained."""
    event = {
        "id": str(name),
        "kind": "article",
        "outlet": outlet,
        "published_at": None,
        "labels": {task: _result(score, model)},
    }
    if day is not None:
        event["published_at"] = (START + timedelta(days=day)).isoformat()
    if offset is not None:
        event["source"] = {"topic": "raw", "partition": 0, "offset": offset, "timestamp": 1000}
    return event | fields


def _result(score, model):
    if score is None:
        return {"label": None, "scores": None, "abstained": "off_topic", "model": model}
    scores = {"angry": round(score, 4), "calm": round(1 - score, 4)}
    return {"label": max(scores, key=scores.get), "scores": scores, "abstained": None, "model": model}


def stream(outlet, days, *, shift_on=None, shift=0.1, each_day=10, seed=0, **fields):
    """Scores around 0.4 with a spread of 0.1, from `shift_on` higher by `shift`."""
    draw = random.Random(f"{outlet}{seed}")
    events = []
    for day in days:
        mean = 0.4
        if shift_on is not None and day >= shift_on:
            mean += shift
        for number in range(each_day):
            score = min(1, max(0, draw.gauss(mean, 0.1)))
            events.append(labeled(f"{outlet}-{day}-{number}", score, outlet, day + number / each_day, **fields))
    return events


def as_tickets(articles):
    """The same scores for the task `mood` of tickets, with each outlet as the group."""
    tickets = []
    for article in articles:
        grouping = {"time": article["published_at"], "by": article["outlet"]}
        tickets.append(
            {"id": article["id"], "kind": "ticket", "labels": {"mood": article["labels"]["tone"]}} | grouping
        )
    return tickets


def in_time_order(*streams):
    return sorted(itertools.chain(*streams), key=lambda event: event["published_at"])


def keyed(events):
    return [(event["id"], event) for event in events]


def tagged_stream(outlet, days, *, label_count=2000, multi_label=False, surge_on=None, each_day=20, seed=0):
    """Articles as a cascade labels them. `tag N` is N + 1 times rarer than `tag 0`, and `tag 1` surges on a day."""
    draw = np.random.default_rng([seed, *outlet.encode()])
    labels = [f"tag {number}" for number in range(label_count)]
    thresholds = Thresholds(labels, best_label=0.3, further_labels=0.5 if multi_label else None)
    events = []
    for day in days:
        weights = 1 / np.arange(1, label_count + 1)
        if surge_on is not None and day >= surge_on:
            weights[1] = weights.sum() / 2
        logits = draw.normal(-8, 1, (each_day, label_count))
        for _ in range(2 if multi_label else 1):
            true_labels = draw.choice(label_count, each_day, p=weights / weights.sum())
            logits[np.arange(each_day), true_labels] = draw.normal(3, 1.5, each_day)
        for number, result in enumerate(results_of(scores_of(logits, multi_label), thresholds, "v1")):
            results = {"tags": msgspec.to_builtins(result)}
            events.append(labeled(f"{outlet}-{day}-{number}", 0, outlet, day + number / each_day, labels=results))
    return events
