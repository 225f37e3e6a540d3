"""The perspective paper's tokenizer: NLTK words, with markers around each sentence. Needs no NLTK data."""

import re
from collections.abc import Sequence

from nltk.tokenize import NLTKWordTokenizer, PunktSentenceTokenizer

from subtone_workers.core.text.clean import clean
from subtone_workers.core.text.tokens import BODY_MARK, TITLE_MARK, Text

_SENTENCES = PunktSentenceTokenizer()
_WORDS = NLTKWordTokenizer()
# NLTK's patterns take quadratic time on a very long run without spaces.
_SHORT_RUNS = re.compile(r"\S{1,100}")


def spell_out(texts: Sequence[Text]) -> bytes:
    """Return the tokens of all the texts, separated by spaces, with a mark before each title and each body."""
    pieces = []
    for title, body in texts:
        pieces.append(b" ".join((b"", TITLE_MARK, _spell_part(title), BODY_MARK, _spell_part(body))))
    return b"".join(pieces)


def _spell_part(text: str | None) -> bytes:
    lowercase = clean(text).decode().lower()
    spaced = " ".join(_SHORT_RUNS.findall(lowercase))
    marked_sentences = []
    for sentence in _SENTENCES.tokenize(spaced):
        words = " ".join(_WORDS.tokenize(sentence))
        marked_sentences.append(f" <s> {words} </s> ")
    return "".join(marked_sentences).encode()
