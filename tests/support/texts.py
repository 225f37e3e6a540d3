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
SIDES = {"food": ["Gourmet Gazette", "Daily Dish"], "sport": ["Arena Times", "Pitch Post"]}


def sentence(draw, label, words=14):
    """Every third word is of the label's topic, and the others are filler."""
    chosen = []
    for position in range(words):
        choices = TOPICS[label] if position % 3 == 0 else FILLER
        chosen.append(draw.choice(choices))
    return " ".join(chosen)


def records(count, labels=("food", "sport"), seed=0):
    draw = random.Random(seed)
    made = []
    for number in range(count):
        label = labels[number % len(labels)]
        title = sentence(draw, label, words=6)
        body = sentence(draw, label, words=draw.randint(8, 40))
        made.append({"id": f"{seed}-{number}", "title": title, "body": body, "label": label})
    return made


def noisy_records(count, seed):
    """Each word leans a little to one label, so that a model errs on many texts and gains from more of them."""
    draw = random.Random(seed)
    made = []
    for number in range(count):
        side = number % 2
        body = " ".join(_leaning_word(draw, side) for _ in range(15))
        made.append({"id": f"{seed}-{number}", "body": body, "label": ("food", "sport")[side]})
    return made


def _leaning_word(draw, side):
    """Even words belong to side 0 and odd ones to side 1. A third of a text's words are the other side's."""
    even_number = 2 * draw.randrange(150)
    if draw.random() >= 0.67:
        side = 1 - side
    return f"word{even_number + side}"


def dataset(count=120, labels=("food", "sport"), kind=Question):
    examples = []
    for record in records(count, labels):
        event = kind(title=record["title"], body=record["body"])
        examples.append((event, record["label"]))
    return Dataset.of(examples)


def unlabeled_questions(count):
    return [Question(title=record["title"], body=record["body"]) for record in records(count, tuple(TOPICS), seed=1)]


def articles_by_outlet(sides, each=40):
    """Articles that end with their outlet's name, so that the name alone would give the side away."""
    draw = random.Random(0)
    examples = []
    for side, outlets in sides.items():
        for outlet in outlets:
            for _ in range(each):
                body = f"{sentence(draw, side, words=60)}. Copyright {outlet}."
                examples.append((Article(body=body, outlet=outlet), side))
    return examples


def marked_post(number):
    """Two claims, each with its reason before it, which is not where the starter model looks."""
    draw = random.Random(number)
    body = ""
    units = []

    def append(unit_id, kind, text, supports=()):
        nonlocal body
        start = len(body)
        units.append(
            {"id": unit_id, "kind": kind, "supports": list(supports), "start": start, "end": start + len(text)}
        )
        body += text + " "

    for claim_id in "ab":
        append(f"other{claim_id}", "other", f"{sentence(draw, 'travel')}.")
        append(f"premise{claim_id}", "premise", f"Since {sentence(draw, 'food')}.", supports=[claim_id])
        append(claim_id, "claim", f"I think {sentence(draw, 'sport')}.")
    return {"id": str(number), "thread": str(number % 10), "body": body, "units": units}
