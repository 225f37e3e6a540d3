import random

import pytest

from subtone_schemas.errors import SubtoneError
from subtone_schemas.events import Answer, Question
from subtone_schemas.tasks import TaskSettings
from subtone_training.data.dataset import Dataset
from subtone_training.papers.cotraining import fit_cotraining, fit_two_views, mixed_ngrams
from subtone_training.recipes.workbench import Workbench


def answered_question(draw, label):
    # Each view holds one word of many, so a few labels cover few words, and only the other view can teach the rest.
    title = f"q{label}{draw.randrange(30)}"
    answer = f"a{label}{draw.randrange(30)}"
    return Question(title=title, body=f"n{draw.random()}", answers=(Answer(answer, best=True),))


def answered_questions(draw, per_label):
    return Dataset.of((answered_question(draw, label), label) for label in "xy" * per_label)


def accuracy(scorer, data):
    return (scorer(data.events).argmax(axis=1) == data.targets).mean()


def test_cotraining_learns_from_unlabeled_pairs():
    draw = random.Random(0)
    labeled = answered_questions(draw, 20)
    held_out = answered_questions(draw, 300)
    bench = Workbench(TaskSettings(), [answered_question(draw, label) for label in "xy" * 500])

    supervised = accuracy(fit_two_views(labeled, bench), held_out)
    cotrained = accuracy(fit_cotraining(labeled, bench), held_out)

    assert cotrained > supervised + 0.03


def test_parts_of_speech_come_from_the_workbenchs_tagger(tmp_path):
    bench = Workbench(TaskSettings(features="word-pos"), tagger=str(tmp_path / "absent_tagger"))
    with pytest.raises(SubtoneError, match="absent_tagger"):
        fit_two_views(answered_questions(random.Random(0), 10), bench)


def test_mixed_ngrams_take_a_word_or_its_tag_at_each_position():
    ngrams = set(mixed_ngrams([("a", "DT"), ("cat", "NN")]))
    assert ngrams == {"a", "DT", "cat", "NN", "a cat", "a NN", "DT cat", "DT NN"}
