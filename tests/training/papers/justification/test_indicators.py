import pytest

from subtone_training.papers.justification.hybrid import pair_matcher
from subtone_training.papers.justification.indicators import mine_indicators, mine_pairs


def test_an_indicator_is_mined_and_a_topical_word_is_not():
    instances = [("causal-cause", f"because the oven {word}") for word in "abcdefghij"]
    instances += [("joint-list", f"and the {word} {other}") for word in "abcdefghij" for other in "klmnop"]
    found = mine_indicators(instances)
    assert "because" in found and not {"oven", "the", "and"} & set(found)


@pytest.mark.parametrize(
    ("where", "match", "matching"),
    [
        ("sides", "ordered", ["roads rain"]),
        ("sides", "unordered", ["roads rain", "rain roads"]),
        ("anywhere", "ordered", ["roads rain", "roads flooded"]),
        ("sides", "unigram", ["roads rain", "rain roads", "roads flooded", "rain"]),
    ],
)
def test_word_pairs_match_as_the_paper_defines(where, match, matching):
    corpus = ["The roads flooded because of the rain."] * 2 + ["Cats purr because happy."]
    pairs = mine_pairs(corpus, ["because"], where, 2)
    describe = pair_matcher(pairs, match)
    texts = ["roads rain", "rain roads", "roads flooded", "rain", "cats happy"]
    assert [text for text in texts if describe(text.split())] == matching
