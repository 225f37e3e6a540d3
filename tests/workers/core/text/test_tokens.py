import html
import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from subtone_schemas.events import Question
from subtone_schemas.manifest import Reading
from subtone_workers.core.text import language, nltk_tokens
from subtone_workers.core.text.batch import Batch
from subtone_workers.core.text.tokens import hash_words, spell_out
from subtone_workers.core.text.vocabulary import Vocabulary

any_text = st.text(st.characters(), max_size=60)


def words(text):
    return spell_out([(None, text)]).split()[2:]


def test_words_are_lower_case_and_only_telling_punctuation_stays():
    assert words("Don't PANIC, it's \"2024\"!?") == [b"dont", b"panic", b"its", b'"', b"2024", b'"', b"!", b"?"]


@pytest.mark.parametrize(
    "arrived",
    [
        "It’s “fine” at the café & bar",
        "It&#39;s &quot;fine&quot;&nbsp;at the caf&eacute; &amp; bar",
        "It&amp;#39;s &amp;quot;fine&amp;quot; at the cafe &amp;amp; bar",
        '<div class="a>b"><p>It\'s "<b>f</b>ine"</p>at<br/>the <a href="/x?a=1&b=2">cafe</a> & bar</div>',
        '&lt;p&gt;It\'s "fine" at the cafe &amp; bar&lt;/p&gt;',
        '<script>if (a<b) track()</script><!-- ad --><STYLE>p {}</STYLE>It\'s "fine" at the cafe & bar',
        '\ufeffIt\'s\u00a0"ﬁne"\u202fat the ca\u00adfe\u0301 & bar\ud83d',
        'Ｉｔ＇ｓ "fine"\r\nat the cafe — bar 🎉',
    ],
)
def test_text_as_it_arrives_has_the_words_of_its_clean_form(arrived):
    assert words(arrived) == words('It\'s "fine" at the cafe & bar')


def test_angle_brackets_that_are_not_html_keep_their_words():
    assert words("is x<y or vector<int> z>0") == b"is x y or vector int z 0".split()


@given(any_text.filter(lambda text: not set("<>&") & set(unicodedata.normalize("NFKD", text))))
def test_every_normal_form_and_html_escaping_give_the_same_words(text):
    for form in ("NFC", "NFD", "NFKC", "NFKD"):
        assert words(unicodedata.normalize(form, text)) == words(text)
    assert words(f"<p>{html.escape(text)}</p>") == words(text)


@given(st.lists(st.tuples(st.none() | any_text, st.none() | any_text), min_size=1, max_size=8))
def test_a_text_has_the_same_hashes_and_terms_alone_and_in_a_batch(texts):
    events = [Question(title=title, body=body) for title, body in texts]
    batch = Batch(events, Reading())
    terms = {
        row: set(each) - {0}
        for rows, group in zip(batch.groups, batch.terms, strict=True)
        for row, each in zip(rows, group, strict=True)
    }
    for row, (event, start, length) in enumerate(zip(events, batch.tokens.starts, batch.tokens.lengths, strict=True)):
        alone = Batch([event], Reading())
        assert batch.tokens.hashes[start : start + length].tolist() == alone.tokens.hashes.tolist()
        assert length == len(spell_out([texts[row]]).split())
        assert sorted(terms[row]) == sorted(alone.terms[0][alone.terms[0] != 0])


def test_hashes_are_part_of_the_bundle_format_and_never_change():
    assert Batch([Question(title="internationalization?")], Reading()).terms[0].tolist() == [
        [0, 66938, 109033, 251867, 279437, 329368, 438356, 477051]
    ]


def test_a_vocabulary_knows_only_its_words_and_survives_its_file():
    vocabulary = Vocabulary.from_file(Vocabulary([b"cat", b"cats", "чай".encode()]).to_file())
    assert vocabulary.ids(hash_words("cats dog чай cat".encode()).hashes).tolist() == [4, 0, 5, 3]
    strangers = hash_words(b" ".join(b"word%d" % number for number in range(500_000))).hashes
    assert len(np.unique(strangers)) == len(strangers)
    assert not vocabulary.ids(strangers).any()


HOSTILE = [
    "x" * 900_000,
    "a." * 4000,
    "<p " * 200_000,
    "<script>" * 100_000,
    "<!--" * 200_000,
    '<a b="' * 100_000,
    "&#" + "9" * 9000 + ";",
]


@pytest.mark.parametrize("text", HOSTILE, ids=range(len(HOSTILE)))
@pytest.mark.parametrize("spell", [spell_out, nltk_tokens.spell_out])
def test_text_that_would_take_quadratic_time_is_tokenized(text, spell):
    assert len(hash_words(spell([("Title", text), ("Next", None)])).starts) == 2


def test_the_papers_tokenizer_marks_sentences_without_nltk_data():
    assert nltk_tokens.spell_out([(None, "It isn't. Go!")]).split()[2:] == b"<s> it is n't . </s> <s> go ! </s>".split()


@pytest.mark.parametrize(
    ("text", "foreign"),
    [
        ("Tour de France winner?", False),
        ("Cheap hotels Las Vegas", False),
        ("What does привет mean?", False),
        ("Is Oscar de la Hoya the best boxer of all time?", False),
        ("¿Cómo puedo aprender a cocinar?", True),
        ("Wie spät ist es in Berlin?", True),
        ("Quelle est la capitale du Canada ?", True),
        ("Как приготовить борщ?", True),
        ("今天天气怎么样", True),
        ("ما هي عاصمة قطر؟", True),
        ("lorem ipsum dolor amet " * 20, True),
    ],
)
def test_other_languages_are_told_from_english(text, foreign):
    assert language.inspect(hash_words(spell_out([(text, None)])))[1].tolist() == [foreign]
