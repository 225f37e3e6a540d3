"""The fast paths test for markup inline. These tests hold each of them to `MARKUP_OPENERS`."""

import string
from itertools import product

import pytest

from subtone_schemas.events import Question
from subtone_workers.core.labeling import label_events
from subtone_workers.core.text.clean import clean
from subtone_workers.core.text.html import MARKUP_OPENERS, strip_markup
from subtone_workers.core.text.names import shown_title
from subtone_workers.core.text.tokens import spell_out

# Each holds its own opener and no other.
MARKUP_BY_OPENER = {
    "<": "a <b>bold</b> word",
    "&": "this &amp; that",
    "[": "a [b]bold[/b] word",
    "{": "a {{% note %}} word",
}


def markup_like_texts(marks):
    """Yield words between all pairs of marks, such as `**b**`, `(b)b(/b)` and `%b;`."""
    for opening, closing, count in product(marks, [*marks, ""], (1, 2, 3)):
        start = opening * count
        end = closing * count
        yield f"{start}b{end}"
        yield f"{start} b {end} word"
        yield f"a {start}b{end}bold{start}/b{end} word"
        yield f"a {start}{closing} b {closing}{start} word"


def test_no_markup_opens_with_another_character():
    other_marks = [mark for mark in string.punctuation if mark not in MARKUP_OPENERS]
    for text in markup_like_texts(other_marks):
        assert strip_markup(text) == text
        assert shown_title(text) == text


@pytest.mark.parametrize("opener", MARKUP_OPENERS)
def test_cleaning_and_tokenizing_skip_no_opener(opener):
    text = MARKUP_BY_OPENER[opener]
    stripped = strip_markup(text)
    assert set(text) & set(MARKUP_OPENERS) == {opener}
    assert stripped != text
    assert clean(text) == stripped.encode()
    assert spell_out([(text, text)]) == spell_out([(stripped, stripped)])


@pytest.mark.parametrize("opener", MARKUP_OPENERS)
def test_echoing_a_title_skips_no_opener(opener):
    title = MARKUP_BY_OPENER[opener]
    [labeled] = label_events([], [(Question(id="1", title=title), None)], labeled_at="")
    assert labeled.title == shown_title(title) != title
