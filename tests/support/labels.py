"""Labeled events with made-up scores."""

import itertools
import random
from datetime import UTC, datetime, timedelta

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


def in_time_order(*streams):
    return sorted(itertools.chain(*streams), key=lambda event: event["published_at"])


def keyed(events):
    return [(event["id"], event) for event in events]
