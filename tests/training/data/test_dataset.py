import pytest

from subtone_schemas.events import Question
from subtone_training.data.dataset import Dataset, TooFewLabelsError
from tests.support.texts import SIDES, articles_by_outlet, dataset


def test_a_repeated_text_takes_its_majoritys_label_and_a_tie_is_left_out(caplog):
    examples = dataset(40).examples
    examples += [(Question(title="Won"), label) for label in ("sport", "sport", "food")]
    examples += [(Question(title="Tied"), label) for label in ("sport", "food")]
    data = Dataset.of(examples)
    assert len(data) == 41
    assert data.examples[-1] == (Question(title="Won"), "sport")
    assert "1 are tied and left out" in caplog.text


def test_labels_that_follow_outlets_are_balanced():
    assert Dataset.of(articles_by_outlet(SIDES)).balanced


def test_a_small_set_is_refused():
    with pytest.raises(TooFewLabelsError, match="9 food"):
        dataset(18)
