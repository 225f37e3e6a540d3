import random

import pytest

from subtone_schemas.events import Article
from subtone_training.data.dataset import Dataset
from subtone_training.recipes.mastheads import anonymize
from subtone_workers.core.labeling import score
from subtone_workers.core.runners.classifier import ClassifierRunner
from tests.support.texts import SIDES, articles_by_outlet, sentence
from tests.support.training import train_small


def test_a_model_of_sides_ignores_mastheads_and_abstains_off_topic():
    bundle = train_small(Dataset.of(articles_by_outlet(SIDES)), sides=SIDES)
    draw = random.Random(1)
    mixed = f"{sentence(draw, 'food', 30)} {sentence(draw, 'sport', 30)}"
    articles = [
        Article(body=f"{mixed} Gourmet Gazette"),
        Article(body=f"{mixed} Arena Times"),
        Article(body="The senate voted on the tax bill after a long debate."),
    ]

    gazette, times, unrelated = (labels["desk"] for labels in score([ClassifierRunner(bundle)], articles))

    assert gazette.scores["food"] == pytest.approx(times.scores["food"], abs=0.02)
    assert unrelated.abstained == "off_topic"


def test_anonymizing_removes_whole_names_only():
    article = Article(title="AP: The Daily Dish", body="The capital approved a map, AP said.", authors=("AP",))
    [anonymous] = anonymize([article], ["daily dish"])
    assert anonymous.body.split() == "the the capital approved a map said".split()
