"""Labeled events with made-up scores."""

import random
from datetime import UTC, datetime, timedelta

START = datetime(2020, 1, 1, tzinfo=UTC)


def labeled(name, score, outlet="Post", day=0.0, *, task="tone", model="v1", offset=None, **fields):
    scores = score if score is None else {"angry": round(score, 4), "calm": round(1 - score, 4)}
    label = scores and max(scores, key=scores.get)
    result = {"label": label, "scores": scores, "abstained": None if scores else "off_topic", "model": model}
    source = {"topic": "raw", "partition": 0, "offset": offset, "timestamp": 1000}
    return {
        "id": str(name),
        "kind": "article",
        "outlet": outlet,
        "published_at": day if day is None else (START + timedelta(day)).isoformat(),
        "labels": {task: result},
        **({} if offset is None else {"source": source}),
        **fields,
    }


def stream(outlet, days, *, shift_on=None, shift=0.1, each_day=10, seed=0, **fields):
    """Scores around 0.4 with a spread of 0.1, from `shift_on` higher by `shift`."""
    draw = random.Random(f"{outlet}{seed}")
    return [
        labeled(
            f"{outlet}-{day}-{number}",
            min(1, max(0, draw.gauss(0.4 + shift * (shift_on is not None and day >= shift_on), 0.1))),
            outlet,
            day + number / each_day,
            **fields,
        )
        for day in days
        for number in range(each_day)
    ]


def in_time_order(*streams):
    return sorted((event for events in streams for event in events), key=lambda event: event["published_at"])


def keyed(events):
    return [(event["id"], event) for event in events]
