import json

import pytest

from subtone_schemas.events import Post
from subtone_training.data.marked_posts import Example, measure, splits
from subtone_training.papers.justification.hybrid import pair_matcher
from subtone_training.papers.justification.indicators import mine_indicators, mine_pairs
from tests.support.cli import json_lines, subtone, write_lines
from tests.support.texts import marked_post as post


def test_precision_counts_pairs_and_recall_counts_premises():
    example = Example(Post(body="x" * 100), [((0, 10), (10, 40)), ((0, 10), (40, 50)), ((60, 70), (70, 80))])
    figures = measure([example], [[((0, 10), (10, 20)), ((0, 10), (20, 30)), ((0, 10), (70, 80)), ((0, 10), (50, 60))]])
    assert (figures["precision"], figures["recall"], figures["f1"]) == (0.5, 0.3333, 0.4)


def test_no_thread_is_on_both_sides_of_a_split():
    examples = [
        Example.of(Post(id=p["id"], thread=p["thread"], body=p["body"]), p["units"]) for p in map(post, range(40))
    ]
    for taught, scored in splits(examples, 0):
        assert scored and not {each.thread for each in taught} & {each.thread for each in scored}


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
    pairs = mine_pairs(
        ["The roads flooded because of the rain."] * 2 + ["Cats purr because happy."], ["because"], where, 2
    )
    describe = pair_matcher(pairs, match)
    texts = ["roads rain", "rain roads", "roads flooded", "rain", "cats happy"]
    assert [text for text in texts if describe(text.split())] == matching


def test_a_users_marked_posts_train_a_model_that_is_served_and_scored():
    train, test = write_lines("train.jsonl", map(post, range(60))), write_lines("test.jsonl", map(post, range(60, 90)))

    def f1(*flags):
        return json.loads(subtone("evaluate", test, "--task", "justification", "--json", *flags).stdout)["f1"]

    before = f1()
    assert subtone("train", train, "--task", "justification").returncode == 0
    assert before < 0.6 < 0.95 < f1()
    assert f1("--recipe", "hybrid-sides-ordered", "--unlabeled", train) > 0.5
    (event,) = json_lines(subtone("label", write_lines("new.jsonl", [post(99)]), "--kind", "post").stdout)
    pairs = event["labels"]["justification"]["pairs"]
    assert [[post(99)["body"][pair[name][0] :][:5] for name in ("claim", "sentence")] for pair in pairs] == [
        ["I thi", "Since"]
    ] * 2
    assert "use `subtone train`" in subtone("rebuild", "--task", "justification").stderr
