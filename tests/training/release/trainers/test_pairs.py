import json

import pytest

from subtone_schemas.errors import SubtoneError
from tests.support.cli import invoke, json_lines, write_lines
from tests.support.texts import marked_post

TASK = ("--task", "justification")


def test_a_users_marked_posts_train_a_model_that_is_served_and_scored(capsys):
    training_file = write_lines("train.jsonl", map(marked_post, range(60)))
    test_file = write_lines("test.jsonl", map(marked_post, range(60, 90)))

    def output_of(*arguments):
        capsys.readouterr()
        invoke(*arguments)
        return capsys.readouterr().out

    def f1(*flags):
        return json.loads(output_of("evaluate", test_file, *TASK, "--json", *flags))["f1"]

    assert f1() < 0.6
    invoke("train", training_file, *TASK)
    assert f1() > 0.95
    assert f1("--version", "starter") < 0.6
    assert f1("--recipe", "hybrid-sides-ordered", "--unlabeled", training_file) > 0.5

    post = marked_post(99)
    (event,) = json_lines(output_of("label", write_lines("new.jsonl", [post]), "--kind", "post"))
    pairs = event["labels"]["justification"]["pairs"]
    assert len(pairs) == 2
    for pair in pairs:
        assert post["body"].startswith("I think", pair["claim"][0])
        assert post["body"].startswith("Since", pair["sentence"][0])


def test_a_model_of_pairs_cannot_be_rebuilt_from_feedback():
    with pytest.raises(SubtoneError, match=r"learns from marked spans.*use `subtone train`"):
        invoke("rebuild", *TASK)
