import dataclasses
import random
from pathlib import Path

import numpy as np
import pytest
import torch

from subtone_schemas.events import Answer, Article, Question
from subtone_schemas.tasks import TaskSettings
from subtone_training.data.dataset import Dataset, TooFewLabelsError
from subtone_training.evaluation import catalog, cross_validation
from subtone_training.evaluation.calibration import fit_calibration
from subtone_training.evaluation.cross_validation import CrossValidator
from subtone_training.evaluation.metrics import calibration_error
from subtone_training.evaluation.seen_texts import seen_keys
from subtone_training.evaluation.served import score_model
from subtone_training.papers import cotraining
from subtone_training.papers.baselines import BASELINES
from subtone_training.papers.paper_lstm import fit_paper_lstm
from subtone_training.papers.ulmfit import discriminative_rates
from subtone_training.recipes.mastheads import anonymize
from subtone_training.recipes.networks.loop import slanted_triangle
from subtone_training.recipes.workbench import Workbench
from subtone_training.release.trainers.classifier import train_classifier
from subtone_workers.core.labeling import score
from subtone_workers.core.runners.classifier import ClassifierRunner
from subtone_workers.core.runners.scores import calibrate
from tests.support.texts import TOPICS, articles_by_outlet, dataset, records, sentence

SMALL = {"teacher": "none", "folds": 1, "width": 16, "embedding_size": 16, "cutoff": 20}
UNLABELED = [Question(title=each["title"], body=each["body"]) for each in records(300, tuple(TOPICS), seed=1)]


def training(data, unlabeled=(), **settings):
    return CrossValidator("desk", data, Workbench(TaskSettings(**SMALL | settings), unlabeled))


@pytest.mark.parametrize(
    "settings",
    [
        {"recipe": "distill"},
        {"recipe": "bayes"},
        {"recipe": "paper-lstm", "epochs": 100, "bidirectional": True},
        {"recipe": "paper-lstm", "epochs": 100, "embeddings": "skip-gram", "keep": "last", "fields": ["body"]},
        {"recipe": "ulmfit", "epochs": 12, "embedding_size": 48, "width": 48},
    ],
    ids=str,
)
def test_each_recipe_learns_and_is_served(settings):
    data = dataset(1500 if settings["recipe"] == "ulmfit" else 300, tuple(TOPICS))
    bundle = train_classifier(training(data, UNLABELED, **settings)).bundle
    assert bundle.manifest.scores["auc"] > 0.9
    assert score_model(ClassifierRunner(bundle), data)["auc"] > 0.9


@pytest.mark.parametrize("tuned", [False, True])
def test_a_transformer_teaches_the_student(tiny_teacher, tuned):
    bundle = train_classifier(
        training(dataset(), UNLABELED, teacher=tiny_teacher, tune_teacher=tuned, refit=False)
    ).bundle
    assert bundle.manifest.scores["auc"] > 0.95
    assert len(seen_keys(bundle)) == bundle.manifest.data.labeled == 96


@pytest.mark.parametrize("name", BASELINES)
def test_each_baseline_learns(name):
    assert training(dataset()).evaluate(name)["auc"] > 0.85


def test_a_student_that_loses_to_the_baseline_is_not_served(monkeypatch):
    def confused(data, bench):
        return catalog.linear_only(
            dataclasses.replace(data, targets=np.random.default_rng(0).permutation(data.targets)), bench
        )

    monkeypatch.setitem(catalog.RECIPES, "distill", confused)
    assert train_classifier(training(dataset())).bundle.manifest.recipe == "linear"


def test_no_recipe_sees_the_fold_that_scores_it_even_among_unlabeled_text(monkeypatch):
    data, shown = dataset(), []

    def spy(taught, bench):
        shown.extend([*taught.events, *bench.unlabeled])
        return catalog.linear_only(taught, bench)

    monkeypatch.setattr(cross_validation, "find_recipe", lambda name: spy)
    training(data, [Question(title=event.title.upper(), body=event.body) for event in data.events]).evaluate("spy")
    assert len(shown) == 96
    assert not {event.body for event in shown} & {event.body for event in data.take(data.folds(0)[0]).events}


@pytest.mark.parametrize("header", ["", "2 3\n"])
def test_embeddings_start_from_a_glove_or_word2vec_file(header):
    Path("vectors.txt").write_text(header + "oven 5 6 7\nzebra 1 1 1\n")
    model = fit_paper_lstm(dataset(), Workbench(TaskSettings(**SMALL, embeddings="vectors.txt", epochs=1)))
    vector = model.network.stack.embedding.weight[1 + model.vocabulary.words.index(b"oven")]
    assert torch.allclose(vector, torch.tensor([5.0, 6, 7]), atol=0.01)


def test_ulmfit_schedules_follow_the_paper():
    assert [slanted_triangle(step, 100) for step in (0, 10, 55, 100)] == [1 / 32, 1, 16.5 / 32, 1 / 32]
    assert [group["lr"] for group in discriminative_rates([[], [], []], 0.01)] == pytest.approx(
        [0.01, 0.01 / 2.6, 0.01 / 6.76]
    )


def answered(draw, label):
    # Each view holds one word of many, so a few labels cover few words, and only the other view can teach the rest.
    title, answer = (f"{view}{label}{draw.randrange(30)}" for view in "qa")
    return Question(title=title, body=f"n{draw.random()}", answers=(Answer(answer, best=True),))


def test_cotraining_learns_from_unlabeled_pairs():
    draw = random.Random(0)
    few, test = (Dataset.of((answered(draw, label), label) for label in "xy" * count) for count in (20, 300))
    bench = Workbench(TaskSettings(), [answered(draw, label) for label in "xy" * 500])
    alone, together = (
        (fit(few, bench)(test.events).argmax(axis=1) == test.targets).mean()
        for fit in (cotraining.fit_two_views, cotraining.fit_cotraining)
    )
    assert together > alone + 0.03


def test_mixed_ngrams_take_a_word_or_its_tag_at_each_position():
    assert set(cotraining.mixed_ngrams([("a", "DT"), ("cat", "NN")])) == {
        "a",
        "DT",
        "cat",
        "NN",
        "a cat",
        "a NN",
        "DT cat",
        "DT NN",
    }


SIDES = {"food": ["Gourmet Gazette", "Daily Dish"], "sport": ["Arena Times", "Pitch Post"]}


def test_folds_keep_outlets_whole_and_small_sets_are_refused():
    data = Dataset.of(articles_by_outlet(SIDES))
    assert data.balanced
    assert [len(set(data.take(fold).outlets)) for fold in data.folds(0)] == [2, 2]
    with pytest.raises(TooFewLabelsError, match="9 food"):
        dataset(18)


def test_a_model_of_sides_ignores_mastheads_and_abstains_off_topic():
    model = ClassifierRunner(train_classifier(training(Dataset.of(articles_by_outlet(SIDES)), sides=SIDES)).bundle)
    draw = random.Random(1)
    mixed = f"{sentence(draw, 'food', 30)} {sentence(draw, 'sport', 30)}"
    bodies = [
        f"{mixed} Gourmet Gazette",
        f"{mixed} Arena Times",
        "The senate voted on the tax bill after a long debate.",
    ]
    first, second, unrelated = (labels["desk"] for labels in score([model], [Article(body=body) for body in bodies]))
    assert first.scores["food"] == pytest.approx(second.scores["food"], abs=0.02)
    assert unrelated.abstained == "off_topic"


def test_calibration_undoes_overconfidence_and_an_accidental_imbalance():
    random = np.random.default_rng(0)
    targets = (random.random(20_000) < 0.2).astype(int)
    evidence = random.normal(targets - 0.5, 1)
    logits = np.stack([np.zeros_like(evidence), 4 * evidence - 3], axis=1)
    for balanced, at_no_evidence in ((True, 0.5), (False, 0.2)):
        data = Dataset([Question()] * len(targets), targets, ("a", "b"), balanced)
        calibration = fit_calibration(data, logits)
        assert calibrate(np.array([[0.0, -3]]), calibration)[0, 1] == pytest.approx(at_no_evidence, abs=0.02)
        assert calibration_error(targets, calibrate(logits, calibration), data.weights) < 0.02


def test_anonymizing_removes_whole_names_only():
    article = Article(title="AP: The Daily Dish", body="The capital approved a map, AP said.", authors=("AP",))
    assert anonymize([article], ["daily dish"])[0].body.split() == "the the capital approved a map said".split()
