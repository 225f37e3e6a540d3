"""Small made-up corpora that a model can learn in a second."""

import random

from subtone_schemas.events import Article, Question
from subtone_training.data.dataset import Dataset

FILLER = "the of and to in that it was for with they have this from by about after more when there".split()
TOPICS = {
    "food": "recipe oven butter flour bake simmer garlic dinner salad spice".split(),
    "sport": "goal match coach league striker season referee stadium score team".split(),
    "travel": "flight hotel visa beach luggage airport tour island ticket passport".split(),
}


def sentence(draw, label, words=14):
    return " ".join(draw.choice(TOPICS[label] if index % 3 == 0 else FILLER) for index in range(words))


def records(count, labels=("food", "sport"), seed=0):
    draw = random.Random(seed)
    chosen = [labels[number % len(labels)] for number in range(count)]
    return [
        {
            "id": f"{seed}-{number}",
            "title": sentence(draw, label, 6),
            "body": sentence(draw, label, draw.randint(8, 40)),
            "label": label,
        }
        for number, label in enumerate(chosen)
    ]


def dataset(count=120, labels=("food", "sport"), kind=Question):
    return Dataset.of((kind(title=each["title"], body=each["body"]), each["label"]) for each in records(count, labels))


def articles_by_outlet(sides, each=40):
    """Articles that end with their outlet's name, so that the name alone would give the side away."""
    draw = random.Random(0)
    return [
        (Article(body=f"{sentence(draw, side, 60)}. Copyright {outlet}.", outlet=outlet), side)
        for side, outlets in sides.items()
        for outlet in outlets
        for _ in range(each)
    ]


def marked_post(number):
    """Two claims, each with its reason before it, which is not where the starter model looks."""
    draw, body, units = random.Random(number), "", []
    for claim in "ab":
        for kind, text in (
            ("other", f"{sentence(draw, 'travel')}."),
            ("premise", f"Since {sentence(draw, 'food')}."),
            ("claim", f"I think {sentence(draw, 'sport')}."),
        ):
            supports = [claim] if kind == "premise" else []
            span = {"start": len(body), "end": len(body) + len(text)}
            units.append({"id": claim if kind == "claim" else kind + claim, "kind": kind, "supports": supports, **span})
            body += text + " "
    return {"id": str(number), "thread": str(number % 10), "body": body, "units": units}


def noisy_records(count, seed):
    """Each word leans a little to one label, so that a model errs on many texts and gains from more of them."""
    draw = random.Random(seed)
    chosen = []
    for number in range(count):
        side = number % 2
        words = [f"word{2 * draw.randrange(150) + (side if draw.random() < 0.67 else 1 - side)}" for _ in range(15)]
        chosen.append({"id": f"{seed}-{number}", "body": " ".join(words), "label": ("food", "sport")[side]})
    return chosen
