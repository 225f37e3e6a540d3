"""Articles for the `change` task."""

import random

from tests.support.texts import sentence

_TAGS = ("Food", "sport", "travel")


def tagged_articles(count):
    """Return articles a minute apart, on three issues in turn."""
    rng = random.Random(0)
    articles = []
    for number in range(count):
        hour, minute = divmod(number, 60)
        article = {
            "id": str(number),
            "published_at": f"2024-01-01T{hour:02}:{minute:02}:00Z",
            "tags": [_TAGS[number % len(_TAGS)]],
            "body": sentence(rng, rng.choice(["food", "sport", "travel"]), 20),
        }
        articles.append(article)
    return articles
