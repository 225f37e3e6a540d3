import csv
from functools import cache
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from subtone_schemas.errors import BadRecordError
from subtone_workers import Labeler

BODY = "\n\n \U0001f642 Cities should ban cars downtown, because exhaust makes children sick. Oslo did so, happily."
CLAIM = (BODY.index("Cities"), BODY.index(","))
POST = {"id": "p", "body": BODY, "claims": [CLAIM]}


@cache
def labeler():
    return Labeler("post")


def result_of(**post):
    return labeler().label([post])[0].labels["justification"]


def test_the_reasons_of_a_claim_are_given_in_characters_of_the_body():
    result = result_of(**POST)
    assert (result.label, {pair.claim for pair in result.pairs}) == ("justified", {CLAIM})
    assert result.scores["justified"] > 0.5
    assert BODY[slice(*result.pairs[0].sentence)] == "because exhaust makes children sick."


@pytest.mark.parametrize(
    "post", [{"body": BODY, "claims": []}, {"body": "Cats are best.", "claims": [[0, 14]]}, {"title": "Cats are best"}]
)
def test_with_no_claim_or_nothing_beside_it_a_post_is_unjustified(post):
    result = result_of(**post)
    assert (result.label, result.pairs) == ("unjustified", [])


@pytest.mark.parametrize("claims", [[[5, 5]], [[9, 2]], [[0, 9999]], [[-1, 4]], "first", [[1, 2, 3]], [[0, 1]] * 1001])
def test_claims_that_cannot_be_meant_are_an_error(claims):
    with pytest.raises(BadRecordError, match="claim"):
        result_of(body=BODY, claims=claims)


def test_html_blocks_are_sentences():
    body = "<p>Cities should ban cars.</p><p>Exhaust makes <b>children</b> sick.</p><p>It is also noisy.</p>"
    start, end = result_of(body=body, claims=[[3, 26]]).pairs[0].sentence
    assert body[start:end] == "Exhaust makes <b>children</b> sick."


def test_offsets_hold_in_a_csv_cell_that_starts_with_spaces():
    with Path("posts.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([["id", "body", "claims"], ["p", BODY, str([list(CLAIM)])]])
    ((_, event),) = labeler().label_file("posts.csv")
    assert event.labels["justification"] == result_of(**POST)


@given(
    st.lists(st.sampled_from(["I think so", "because it is", ". ", "? ", "\n", "> ", "e.g. ", "é", ", "])), st.data()
)
def test_any_claims_give_pairs_inside_the_body_whatever_else_is_in_the_batch(pieces, data):
    body = "So " + "".join(pieces)
    spans = st.lists(st.integers(0, len(body)), min_size=2, max_size=2, unique=True).map(sorted)
    post = {"body": body, "claims": data.draw(st.none() | st.lists(spans, max_size=4))}
    result = result_of(**post)
    assert result == labeler().label([POST, post])[1].labels["justification"]
    assert (result.label == "justified") == bool(result.pairs)
    for pair in result.pairs:
        start, end = pair.sentence
        claim_start, claim_end = pair.claim
        assert 0 <= start < end <= len(body)
        assert end <= claim_start or claim_end <= start
