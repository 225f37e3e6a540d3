import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from subtone_schemas.events import Event
from subtone_schemas.manifest import Reading
from subtone_workers.core.text.plain import plain_texts
from subtone_workers.core.text.words import _KEPT_POWERS, split_words

TEXTS = st.text(st.characters(exclude_categories=["Cs"]), max_size=30)


def words_of(text):
    words = split_words([text])
    return words.spellings(np.arange(len(words.hashes)))


def hashes_by_text(texts):
    words = split_words(texts)
    pairs = words.with_word_before(words.hashes)
    spans = [slice(start, start + length) for start, length in zip(words.starts, words.lengths, strict=True)]
    return [(words.hashes[span].tolist(), pairs[span].tolist()) for span in spans]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Don't pay, it's FREE!", ["dont", "pay", "its", "free", "!"]),
        ("C++ or C#?", ["c", "+", "+", "or", "c", "#", "?"]),
        ("love it😍👍🏽", ["love", "it", "😍", "👍", "🏽"]),
        ("Grüße aus Köln", ["grüsse", "aus", "köln"]),
        ("किताब कातिब", ["किताब", "कातिब"]),
        ("明天九点叫我iPhone", ["明", "天", "九", "点", "叫", "我", "iphone"]),
        ("がか", ["が", "か"]),
        ("ที่นี่", ["ที่", "นี่"]),
        ("مرحـــبا، كيف؟", ["مرحبا", "كيف", "؟"]),
        (" ... ", []),
    ],
)
def test_marks_emoji_and_symbols_are_kept_in_every_script(text, words):
    assert words_of(text) == words


@given(st.lists(TEXTS, min_size=1, max_size=5))
def test_a_texts_words_and_pairs_do_not_depend_on_its_neighbors(texts):
    assert hashes_by_text(texts) == [hashes_by_text([text])[0] for text in texts]


@pytest.mark.parametrize("padding", range(_KEPT_POWERS - 11, _KEPT_POWERS - 7))
def test_words_are_the_same_within_the_kept_powers_and_beyond(padding):
    assert hashes_by_text([" " * padding + "the end"]) == hashes_by_text(["the end"])


@given(TEXTS, st.sampled_from(["NFC", "NFD", "NFKC", "NFKD"]))
def test_every_unicode_form_gives_the_same_words(text, form):
    assert hashes_by_text([unicodedata.normalize(form, text)]) == hashes_by_text([text])


def test_inflections_and_typos_share_ngrams_and_other_words_do_not():
    words = split_words(["Überweisung Überweisungen Überwiesung Kontostand"])
    ngrams = words.ngrams(np.arange(4), (3, 4))
    original, inflected, misspelled, other = (set(ngrams.hashes[ngrams.owners == word]) for word in range(4))
    assert len(original & inflected) > 0.8 * len(original)
    assert len(original & misspelled) > 0.4 * len(original)
    assert not original & other


def test_markup_invisible_characters_and_typography_leave_the_plain_text_as_it_was():
    clean = Event(title="It's late", body='Say "hi" - now')
    saved = Event(title="It\u2019s\u00a0la\u200bte", body="<b>Say</b> &quot;hi\u201d \u2014 now")
    assert plain_texts([saved], Reading()) == plain_texts([clean], Reading()) == ['It\'s late\nSay "hi" - now']
