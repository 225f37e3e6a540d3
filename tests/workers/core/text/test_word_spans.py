import pytest

from subtone_workers.core.text.word_spans import word_spans


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", []),
        ("'Don't stop', at 9_30?", ["Don't", "stop", "at", "9", "30"]),
        ("मेरा बिल", ["मेरा", "बिल"]),
        ("天气ok", ["天", "气", "ok"]),
        ("late😡 again", ["late", "😡", "again"]),
    ],
)
def test_words_are_found_in_every_script(text, words):
    assert [text[start:end] for start, end in word_spans(text)] == words
