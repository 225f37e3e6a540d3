"""The held-out texts share no content word with the training texts, so only pretrained meaning can label them."""

import itertools
import re

import huggingface_hub
import pytest
import torch

from subtone_schemas.events import Question
from subtone_schemas.tasks import TaskSettings
from subtone_training.data.dataset import Dataset
from subtone_training.recipes.teacher import fit_teacher
from subtone_training.recipes.workbench import Workbench
from tests.support.servers import require

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
MAX_TOKENS = 16
# Chance is a third.
MIN_ACCURACY = 0.85

FUNCTION_WORDS = {"a", "an", "and", "at", "for", "her", "his", "in", "my", "of", "on", "our", "the", "to", "with"}
TRAINING_OPENINGS = ["", "help with", "thoughts on", "a question about", "news of", "advice on"]
TRAINING_SUBJECTS = {
    "food": [
        "baking bread", "a soup recipe", "roasting chicken", "chocolate cake", "pasta sauce", "frying onions",
        "a fresh salad", "cooking rice", "cheese and butter", "a spicy curry", "apple pie", "dinner menus",
    ],
    "sport": [
        "the football match", "a tennis tournament", "basketball playoffs", "the winning goal", "a hockey team",
        "marathon runners", "the league season", "a boxing champion", "the referee", "baseball players",
        "the rugby coach", "olympic athletes",
    ],
    "travel": [
        "booking a hotel", "a cheap flight", "passport control", "lost luggage", "a beach holiday", "the airport",
        "a train journey", "tourist visas", "a cruise ship", "visiting museums abroad", "a road trip", "island resorts",
    ],
}  # fmt: skip
HELD_OUT = {
    "food": [
        "simmer the lentils with garlic", "whisk eggs and sugar", "grilled salmon with lemon", "knead the pizza dough",
        "mashed potatoes and gravy", "pancakes with maple syrup", "marinate the pork in vinegar", "a mushroom stew",
    ],
    "sport": [
        "the striker scored a penalty", "the quarterback threw a touchdown", "a volleyball semifinal",
        "the batsman hit a century in cricket", "the goalkeeper saved in overtime", "a wrestler took the gold medal",
        "our squad beat rivals at the stadium", "the pitcher struck out the batter",
    ],
    "travel": [
        "a hostel for backpackers in Lisbon", "sightseeing in Rome", "an itinerary for Japan", "our vacation in Bali",
        "a layover in Dubai", "a guided excursion to the pyramids", "the ferry to Santorini", "a villa overseas",
    ],
}  # fmt: skip


def training_data():
    examples = []
    for label, subjects in TRAINING_SUBJECTS.items():
        for opening, subject in itertools.product(TRAINING_OPENINGS, subjects):
            examples.append((Question(title=f"{opening} {subject}".strip()), label))
    return Dataset.of(examples)


TRAINING = training_data()
TRAINING_TEXTS = [event.title for event in TRAINING.events]


def held_out_accuracy(score_texts):
    correct = 0
    for label, texts in HELD_OUT.items():
        predicted = score_texts(texts).argmax(axis=1)
        correct += (predicted == TRAINING.labels.index(label)).sum()
    return correct / sum(map(len, HELD_OUT.values()))


def content_words(texts):
    return set(re.findall(r"\w+", " ".join(texts).lower())) - FUNCTION_WORDS


@pytest.fixture(scope="module")
def bench():
    # Only a failed download may skip these tests, and no fault of our own loading.
    try:
        huggingface_hub.hf_hub_download(MODEL, "model.safetensors")
    except OSError as error:
        require(f"needs {MODEL} from Hugging Face: {error}")
    return Workbench(TaskSettings(teacher=MODEL, tune_teacher=False))


@pytest.mark.parametrize("label", HELD_OUT)
def test_the_held_out_texts_share_no_content_word_with_the_training_texts(label):
    assert content_words(HELD_OUT[label]) & content_words(TRAINING_TEXTS) == set()


def test_a_frozen_transformer_labels_words_that_it_was_not_trained_on(bench):
    score_texts = bench.encoder.probe(TRAINING_TEXTS, TRAINING, MAX_TOKENS)
    assert held_out_accuracy(score_texts) >= MIN_ACCURACY


def test_a_fine_tuned_transformer_labels_words_that_it_was_not_trained_on(bench):
    torch.manual_seed(0)
    score_texts = bench.encoder.fine_tune(TRAINING_TEXTS, TRAINING, MAX_TOKENS, seed=0)
    assert held_out_accuracy(score_texts) >= MIN_ACCURACY


def test_the_default_teacher_listens_to_its_transformer(bench):
    score_events = fit_teacher(TRAINING, bench)

    def score_texts(texts):
        return score_events([Question(title=text) for text in texts])

    assert held_out_accuracy(score_texts) >= MIN_ACCURACY
