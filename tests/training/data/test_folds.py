import random

from subtone_schemas.events import Question
from subtone_training.data.dataset import Dataset
from tests.support.texts import SIDES, articles_by_outlet


def test_an_outlet_stays_in_one_fold():
    data = Dataset.of(articles_by_outlet(SIDES))
    outlets_per_fold = [len(set(data.take(fold).outlets)) for fold in data.folds(0)]
    assert outlets_per_fold == [2, 2]


def test_near_copies_stay_in_one_fold_and_a_shared_footer_makes_none():
    draw = random.Random(0)
    footer = " ".join(f"footer{number}" for number in range(40))
    examples = []
    for number in range(60):
        text = " ".join(f"word{draw.randrange(2000)}" for _ in range(12))
        for copy in (text, f"Re: {text}", f"{text} thanks", text.replace("word", "wrod", 1)):
            examples.append((Question(id=str(number), title=copy, body=footer), "ab"[number % 2]))
    data = Dataset.of(examples)

    folds = data.folds(0)

    assert len(folds) == 5
    for fold in folds:
        originals = {event.id for event in data.take(fold).events}
        assert len(originals) == 12
